#include "engine/core/step.h"

#include <cxxabi.h>

#include <cstdlib>

#include "engine/core/emit.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

using Kind = Recording::Block::Kind;

// A placeholder is this mark, below an index into Step::placeholders_. The mark fills the low bytes because those of
// any word in a struct belong to a field, while the high ones may be padding that still holds an old placeholder.
constexpr uint64_t kMark = 0xFA5C'3E1D'9BA7;
constexpr int kMarkBits = 48;

}  // namespace

std::string short_type_name(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr),
                                                    std::free);
  const std::string_view whole = name.get();
  return std::string(whole.substr(whole.rfind(':', whole.find('<')) + 1));
}

void Step::restart() {
  ++generation_;
  recording_.clear();
  feed_.clear();
  output_bytes_ = 0;
  buffer_blocks_.clear();
  placeholders_.clear();
  buffer_writes_.clear();
  tape_.clear_tape();
}

Tensor Step::view_of(int32_t block, const Shape& shape, DType dtype) {
  Tensor tensor;
  tensor.step_ = this;
  tensor.shape_ = shape;
  tensor.block_ = block;
  tensor.generation_ = generation_;
  tensor.writes_before_ = buffer_writes_.size();
  tensor.dtype_ = dtype;
  return tensor;
}

Tensor Step::add_block(Kind kind, const Shape& shape, DType dtype, size_t offset, std::byte* address) {
  recording_.blocks.push_back({kind, shape.size() * size_of(dtype), offset, address});
  return view_of(static_cast<int32_t>(recording_.blocks.size() - 1), shape, dtype);
}

Tensor Step::temporary(const Shape& shape, DType dtype) { return add_block(Kind::temporary, shape, dtype, 0, nullptr); }

Tensor Step::tensor(const Buffer& buffer) {
  if (!buffer.exists()) return {};
  for (const int32_t block : buffer_blocks_) {
    if (recording_.blocks[block].address == buffer.memory()) return view_of(block, buffer.shape(), buffer.dtype());
  }
  buffer_blocks_.push_back(static_cast<int32_t>(recording_.blocks.size()));
  return add_block(Kind::buffer, buffer.shape(), buffer.dtype(), 0, buffer.memory());
}

Tensor Step::reserve_input(const Shape& shape, DType dtype) {
  const size_t offset = round_up(feed_.size(), 16);
  feed_.resize(offset + shape.size() * size_of(dtype));
  return add_block(Kind::feed, shape, dtype, offset, nullptr);
}

std::byte* Step::host_address(const Tensor& input) {
  const Recording::Block& block = input.step().recording_.blocks[input.block_];
  if (block.kind != Kind::feed) fail(ErrorKind::internal, "only a step's inputs have values while it is described");
  return feed_.data() + block.offset + input.offset_ * size_of(input.dtype());
}

Tensor Step::output(const Shape& shape) {
  const Tensor tensor = add_block(Kind::output, shape, DType::f32, output_bytes_, nullptr);
  output_bytes_ += shape.size() * sizeof(float);
  return tensor;
}

void* Step::placeholder_for(const Tensor& tensor, bool written) {
  const auto element = static_cast<int64_t>(size_of(tensor.dtype()));
  const Range bytes{tensor.elements().begin * element, tensor.elements().end * element};
  if (!written && recording_.blocks[tensor.block_].kind == Kind::buffer) {
    for (const Access& write : std::span(buffer_writes_).subspan(tensor.writes_before_)) {
      if (write.block == tensor.block_ && !write.bytes.intersect(bytes).empty()) {
        fail(ErrorKind::internal, "a tensor was read after its buffer changed; take every gradient before any update");
      }
    }
  }
  placeholders_.push_back({tensor.block_, bytes, written});
  return reinterpret_cast<void*>((placeholders_.size() - 1) << kMarkBits | kMark);
}

void Step::append(const KernelType& type, const void* kernel) {
  const size_t start = recording_.kernels.size();
  const auto* bytes = static_cast<const std::byte*>(kernel);
  recording_.kernels.insert(recording_.kernels.end(), bytes, bytes + type.size);

  const auto first_operand = static_cast<int64_t>(recording_.operands.size());
  for (size_t field = 0; field < type.size; field += sizeof(void*)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes + field, sizeof word);
    const uint64_t index = word >> kMarkBits;
    if (word != (index << kMarkBits | kMark) || index >= placeholders_.size()) continue;
    Access& access = placeholders_[index];
    access.pending = false;
    recording_.operands.push_back({start + field, access.bytes, access.block, access.written});
    if (access.written && recording_.blocks[access.block].kind == Kind::buffer) buffer_writes_.push_back(access);
  }
  recording_.ops.push_back({&type, start, {first_operand, static_cast<int64_t>(recording_.operands.size())}});
  // What is left belongs to a kernel that is still being filled in.
  while (!placeholders_.empty() && !placeholders_.back().pending) placeholders_.pop_back();
}

}  // namespace holdfast

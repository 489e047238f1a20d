#include "engine/core/step.h"

#include <cxxabi.h>

#include <algorithm>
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

Range bytes_of(const Tensor& tensor) {
  const auto element = static_cast<int64_t>(size_of(tensor.dtype()));
  return {tensor.elements().begin * element, tensor.elements().end * element};
}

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
  copied_buffers_.clear();
  copies_read_.clear();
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
  std::byte* const address = buffer.memory_.get();
  for (const int32_t block : buffer_blocks_) {
    if (recording_.blocks[block].address == address) return view_of(block, buffer.shape(), buffer.dtype());
  }
  buffer_blocks_.push_back(static_cast<int32_t>(recording_.blocks.size()));
  if (buffer.bf16_copy_) copied_buffers_.push_back({buffer.bf16_copy_.get(), buffer_blocks_.back()});
  return add_block(Kind::buffer, buffer.shape(), buffer.dtype(), 0, address);
}

Step::CopiedBuffer* Step::copied_buffer_of(const Tensor& x) {
  const auto found = std::find_if(copied_buffers_.begin(), copied_buffers_.end(),
                                  [&](const CopiedBuffer& buffer) { return buffer.block == x.block_; });
  return settings_.fused_cast && found != copied_buffers_.end() ? &*found : nullptr;
}

// A block of its own at each call, like the result of any cast, because the tape keeps gradients by block.
Tensor Step::bf16_copy_to_read(const Tensor& x) {
  CopiedBuffer* buffer = copied_buffer_of(x);
  if (buffer == nullptr || x.offset_ % kernels::kPack != 0 || outdates(*buffer)) return {};
  buffer->is_read = true;
  copies_read_.emplace_back(static_cast<int32_t>(recording_.blocks.size()), x);
  return add_block(Kind::buffer, x.shape(), DType::bf16, 0, buffer->copy->memory() + x.offset_ * sizeof(Bf16));
}

Tensor Step::bf16_copy_to_write(const Tensor& x) {
  CopiedBuffer* buffer = copied_buffer_of(x);
  if (buffer == nullptr || !buffer->copy->is_allocated()) return {};
  if (!buffer->written.exists())
    buffer->written = add_block(Kind::buffer, {buffer->copy->count()}, DType::bf16, 0, buffer->copy->memory());
  return buffer->written.part(x.elements());
}

// The copy is only ever written along with the same values, so it is enough to count them.
bool Step::outdates(const CopiedBuffer& buffer) const {
  size_t values = 0, copies = 0;
  for (const Access& write : buffer_writes_) {
    if (write.block == buffer.block) values += write.bytes.size() / sizeof(float);
    if (buffer.written.exists() && write.block == buffer.written.block_) copies += write.bytes.size() / sizeof(Bf16);
  }
  return values != copies;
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

void Step::require_unchanged(const Tensor& tensor) const {
  for (const auto& [block, original] : copies_read_) {
    if (block == tensor.block_) return require_unchanged(original.part(tensor.elements()));
  }
  for (const Access& write : std::span(buffer_writes_).subspan(tensor.writes_before_)) {
    if (write.block == tensor.block_ && !write.bytes.intersect(bytes_of(tensor)).empty()) {
      fail(ErrorKind::internal, "a tensor was read after its buffer changed; take every gradient before any update");
    }
  }
}

void* Step::placeholder_for(const Tensor& tensor, bool written) {
  if (!written && recording_.blocks[tensor.block_].kind == Kind::buffer) require_unchanged(tensor);
  placeholders_.push_back({tensor.block_, bytes_of(tensor), written});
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

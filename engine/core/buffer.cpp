#include "engine/core/buffer.h"

#include "kernels/base/error.h"

namespace holdfast {
namespace {

void require_bytes(const Buffer& buffer, size_t bytes) {
  if (bytes != buffer.bytes())
    fail(ErrorKind::internal, "{} bytes were given to a buffer of {}", bytes, buffer.bytes());
}

}  // namespace

Buffer::Buffer(Device& device, const Shape& shape, DType dtype, MemoryPurpose purpose)
    : device_(&device), shape_(shape), dtype_(dtype), memory_(device.allocate(std::max<size_t>(bytes(), 1), purpose)) {
  clear();
}

Buffer Buffer::borrow(Device& device, const Shape& shape, DType dtype, void* memory) {
  Buffer buffer;
  buffer.device_ = &device;
  buffer.shape_ = shape;
  buffer.dtype_ = dtype;
  buffer.memory_ = {std::shared_ptr<void>(), static_cast<std::byte*>(memory)};
  return buffer;
}

std::byte* Buffer::memory() const {
  if (bf16_copy_) bf16_copy_->outdate();
  return memory_.get();
}

void Buffer::keep_bf16_copy() {
  if (device_->info().is_gpu) bf16_copy_ = std::make_unique<Bf16Copy>(*device_, memory_.get(), shape_.size());
}

void Buffer::copy_from(const Buffer& other) {
  require_bytes(*this, other.bytes());
  device_->copy(memory(), other.memory_.get(), bytes());
}

void Buffer::upload(std::span<const std::byte> values) {
  require_bytes(*this, values.size());
  device_->copy(memory(), values.data(), bytes());
  device_->synchronize();
}

}  // namespace holdfast

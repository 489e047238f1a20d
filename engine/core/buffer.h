// Device memory that outlives steps: weights, optimiser state, images. Step::tensor() gives a step access to it.
#pragma once

#include <span>
#include <vector>

#include "engine/core/bf16_copy.h"
#include "engine/core/device.h"
#include "engine/core/shape.h"

namespace holdfast {

class Buffer {
 public:
  Buffer() = default;
  // Filled with zeros.
  Buffer(Device& device, const Shape& shape, DType dtype, MemoryPurpose purpose);
  // Memory that the device can already reach, and that the caller keeps alive.
  static Buffer borrow(Device& device, const Shape& shape, DType dtype, void* memory);

  Buffer(Buffer&&) = default;
  Buffer& operator=(Buffer&&) = default;

  bool exists() const { return memory_ != nullptr; }
  const Shape& shape() const { return shape_; }
  DType dtype() const { return dtype_; }
  size_t bytes() const { return shape_.size() * size_of(dtype_); }
  // For a write that is no part of a step.
  std::byte* memory() const;
  // Of fp32 values, on a GPU: from now on a cast() to bf16 is a view of a Bf16Copy.
  void keep_bf16_copy();

  // These come after all steps submitted so far. The last two wait for the device.
  void clear() { device_->fill(memory(), 0, bytes()); }
  void copy_from(const Buffer& other);
  void upload(std::span<const std::byte> values);
  template <class T>
  std::vector<T> download() const {
    std::vector<T> values(bytes() / sizeof(T));
    device_->copy(values.data(), memory_.get(), bytes());
    device_->synchronize();
    return values;
  }

 private:
  friend class Step;

  Device* device_ = nullptr;
  Shape shape_;
  DType dtype_ = DType::f32;
  std::shared_ptr<std::byte> memory_;
  std::unique_ptr<Bf16Copy> bf16_copy_;
};

}  // namespace holdfast

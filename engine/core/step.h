// The op list and tape being written. A method describes every step anew on the host; nothing runs until the Executor
// takes it. Its vectors keep their capacity, so a steady step allocates nothing.
#pragma once

#include "engine/autograd/tape.h"
#include "engine/core/buffer.h"
#include "engine/core/executor_settings.h"
#include "engine/core/recording.h"

namespace holdfast {

class Step {
 public:
  Step(const DeviceInfo& device, const ExecutorSettings& settings)
      : device_(device), settings_(settings), tape_(*this) {}
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;

  const DeviceInfo& device() const { return device_; }
  // The forms that this device does not have are off.
  const ExecutorSettings& settings() const { return settings_; }

  Tensor temporary(const Shape& shape, DType dtype = DType::f32);
  Tensor temporary_like(const Tensor& other) { return temporary(other.shape(), other.dtype()); }
  Tensor tensor(const Buffer& buffer);
  // x's part of its buffer's Bf16Copy; absent if there is none, or this step has outdated it.
  Tensor bf16_copy_to_read(const Tensor& x);
  // The same for a kernel that writes x, and can write this too; absent if nothing has ever read it.
  Tensor bf16_copy_to_write(const Tensor& x);

  // Values that the host decides, uploaded before the step runs: value_at(i) for i below `count`. Whatever changes from
  // step to step belongs here and not in a kernel's constants. Records other than float and int32 travel as bytes.
  template <class T, class ValueAt>
  Tensor input(int64_t count, const ValueAt& value_at) {
    constexpr DType kDType = kDTypeOf<T>;
    const Tensor fed = reserve_input({count * static_cast<int64_t>(sizeof(T) / size_of(kDType))}, kDType);
    auto* values = reinterpret_cast<T*>(host_address(fed));
    for (int64_t i = 0; i < count; ++i) values[i] = value_at(i);
    return fed;
  }
  Tensor scalar(double value) {
    return input<float>(1, [&](int64_t) { return static_cast<float>(value); }).reshape({});
  }
  // An input for the caller to fill through host_values().
  Tensor reserve_input(const Shape& shape, DType dtype);
  // The host's copy of an input. Good until the next input is made.
  template <class T>
  std::span<T> host_values(const Tensor& input) {
    return {reinterpret_cast<T*>(host_address(input)), input.size() * size_of(input.dtype()) / sizeof(T)};
  }

  // fp32 values that go back to the host, which gets all of a step's outputs end to end from Executor::collect().
  Tensor output(const Shape& shape);

  // backward(Gradients&) will be called if a gradient reaches `output` and is wanted for one of `inputs`.
  template <class Backward>
  void on_backward(const Tensor& output, std::initializer_list<Tensor> inputs, const Backward& backward) {
    tape_.record(output, inputs, backward);
  }
  Tape& tape() { return tape_; }

  // For emit() and the Executor.
  void append(const KernelType& type, const void* kernel);
  void restart();
  const Recording& recording() const { return recording_; }
  std::span<const std::byte> feed() const { return feed_; }
  size_t output_bytes() const { return output_bytes_; }

  // A buffer of this step that keeps a copy.
  struct CopiedBuffer {
    Bf16Copy* copy;
    int32_t block;
    Tensor written;  // all of the copy, once a kernel is to write some
    bool is_read = false;
  };
  std::span<const CopiedBuffer> copied_buffers() const { return copied_buffers_; }
  // Whether it writes any of the buffer's values without their copy.
  bool outdates(const CopiedBuffer& buffer) const;

 private:
  friend class Tensor;

  struct Access {
    int32_t block;
    Range bytes;
    bool written, pending = true;
  };

  Tensor add_block(Recording::Block::Kind kind, const Shape& shape, DType dtype, size_t offset, std::byte* address);
  Tensor view_of(int32_t block, const Shape& shape, DType dtype);
  std::byte* host_address(const Tensor& input);
  CopiedBuffer* copied_buffer_of(const Tensor& x);
  void require_unchanged(const Tensor& tensor) const;
  void* placeholder_for(const Tensor& tensor, bool written);

  const DeviceInfo& device_;
  ExecutorSettings settings_;
  uint32_t generation_ = 0;
  Recording recording_;
  std::vector<std::byte> feed_;
  size_t output_bytes_ = 0;
  std::vector<int32_t> buffer_blocks_;
  std::vector<Access> placeholders_;  // handed out, and not yet found in a kernel
  std::vector<Access> buffer_writes_;
  std::vector<CopiedBuffer> copied_buffers_;
  std::vector<std::pair<int32_t, Tensor>> copies_read_;  // a block, and what it is a copy of
  Tape tape_;
};

}  // namespace holdfast

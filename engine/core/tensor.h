// A Tensor is a cheap handle to contiguous values inside one Step. It has no contents while the step is described, and
// means nothing once the step is submitted. What must outlive a step is a Buffer.
#pragma once

#include "engine/core/shape.h"
#include "kernels/base/dtype.h"

namespace holdfast {

class Step;

class Tensor {
 public:
  // What in() and out() give: something that a kernel's pointer field can be initialised from.
  template <bool kWritten>
  class Operand {
   public:
    explicit Operand(const Tensor& tensor) : tensor_(tensor) {}
    template <class T>
    operator T*() const {  // NOLINT(google-explicit-constructor)
      static_assert(std::is_const_v<T> != kWritten, "a kernel reads through const pointers and writes through others");
      if constexpr (!std::is_void_v<T>) tensor_.require_dtype("a kernel", kDTypeOf<std::remove_const_t<T>>);
      return static_cast<T*>(tensor_.placeholder(kWritten));
    }

   private:
    const Tensor& tensor_;
  };

  Tensor() = default;  // absent; as an operand it becomes a null pointer

  bool exists() const { return step_ != nullptr; }
  Step& step() const;
  const Shape& shape() const { return shape_; }
  int64_t rows() const { return shape_.rows(); }
  int64_t size() const { return shape_.size(); }
  DType dtype() const { return dtype_; }
  // Where it lies in the buffer or temporary that it is a view of.
  Range elements() const { return {offset_, offset_ + size()}; }

  // Views. They cost no op, and gradients flow through them.
  Tensor slice(Range rows) const;
  Tensor part(int64_t first_element, const Shape& shape) const;
  Tensor part(Range elements) const { return part(elements.begin, {elements.size()}); }
  Tensor reshape(const Shape& shape) const;
  // The same values as a constant: no gradient flows back through the result.
  Tensor detach() const;
  // The two as one view, if `next` starts where this ends and its rows have the same shape; else absent.
  Tensor joined_with(const Tensor& next) const;

  Operand<false> in() const { return Operand<false>(*this); }
  Operand<true> out() const { return Operand<true>(*this); }

  // Checks for ops; `op` names the caller in the message. An absent tensor has every dtype.
  void require_dtype(const char* op, DType dtype) const;
  void require_rank(const char* op, int rank) const;
  void require_shape(const char* op, const Shape& shape) const;

 private:
  friend class Tape;
  friend class Step;

  void* placeholder(bool written) const;

  Step* step_ = nullptr;
  Shape shape_;
  int64_t offset_ = 0;          // in elements, within the block
  int32_t block_ = 0;           // an index into the step's blocks of memory
  uint32_t generation_ = 0;     // which of the steps described in this Step
  uint32_t writes_before_ = 0;  // how many writes to buffers the step held when this view was taken
  DType dtype_ = DType::f32;
  bool detached_ = false;
};

}  // namespace holdfast

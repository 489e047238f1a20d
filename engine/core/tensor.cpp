#include "engine/core/tensor.h"

#include "engine/core/step.h"
#include "kernels/base/error.h"

namespace holdfast {

Shape::Shape(std::initializer_list<int64_t> extents) : rank_(static_cast<int>(extents.size())) {
  if (rank_ > kMaxRank) fail(ErrorKind::internal, "a shape has at most {} axes, not {}", kMaxRank, rank_);
  std::copy(extents.begin(), extents.end(), extents_);
}

std::string Shape::to_string() const { return fmt::format("[{}]", fmt::join(extents(), ", ")); }

Step& Tensor::step() const {
  if (step_ == nullptr) fail(ErrorKind::internal, "an op was given an absent tensor");
  if (generation_ != step_->generation_) {
    fail(ErrorKind::internal, "a tensor was kept beyond its step; copy what must last into a Buffer");
  }
  return *step_;
}

Tensor Tensor::slice(Range rows) const {
  return exists() ? part(rows.begin * shape_.row_size(), shape_.with_rows(rows.size())) : Tensor();
}

Tensor Tensor::part(int64_t first_element, const Shape& shape) const {
  if (first_element < 0 || shape.size() < 0 || first_element + shape.size() > size()) {
    fail(ErrorKind::internal, "a view of shape {} from element {} does not fit in {}", shape.to_string(), first_element,
         shape_.to_string());
  }
  Tensor view = *this;
  view.offset_ += first_element;
  view.shape_ = shape;
  return view;
}

Tensor Tensor::reshape(const Shape& shape) const {
  if (shape.size() != size())
    fail(ErrorKind::internal, "cannot reshape {} to {}", shape_.to_string(), shape.to_string());
  return part(0, shape);
}

Tensor Tensor::detach() const {
  Tensor constant = *this;
  constant.detached_ = true;
  return constant;
}

Tensor Tensor::joined_with(const Tensor& next) const {
  if (next.block_ != block_ || next.offset_ != elements().end || next.detached_ != detached_ ||
      next.shape_.with_rows(0) != shape_.with_rows(0)) {
    return {};
  }
  Tensor both = *this;
  both.shape_ = shape_.with_rows(rows() + next.rows());
  return both;
}

void Tensor::require_dtype(const char* op, DType dtype) const {
  if (exists() && dtype_ != dtype)
    fail(ErrorKind::internal, "{} needs {}, not {}", op, name_of(dtype), name_of(dtype_));
}

void Tensor::require_rank(const char* op, int rank) const {
  if (shape_.rank() != rank)
    fail(ErrorKind::internal, "{} needs {} axes, not the shape {}", op, rank, shape_.to_string());
}

void Tensor::require_shape(const char* op, const Shape& shape) const {
  if (shape_ != shape) {
    fail(ErrorKind::internal, "{} needs the shape {}, not {}", op, shape.to_string(), shape_.to_string());
  }
}

void* Tensor::placeholder(bool written) const { return exists() ? step().placeholder_for(*this, written) : nullptr; }

}  // namespace holdfast

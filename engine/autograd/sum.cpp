#include "engine/autograd/sum.h"

#include "engine/core/emit.h"

namespace holdfast {

Sum& Sum::add(const Tensor& values, float weight, int64_t at) {
  if (count_ == kernels::WeightedSum::kMaxTerms) {
    pieces_[0] = {finish(), 1, 0};
    count_ = 1;
    constant_ = 0;
  }
  out_.part(at, values.shape());  // throws if it does not fit
  if (values.dtype() != DType::bf16) values.require_dtype("a sum", DType::f32);
  pieces_[count_++] = {values, weight, at};
  return *this;
}

Tensor Sum::finish() {
  kernels::WeightedSum kernel{.count = out_.size(), .constant = constant_, .dtype = out_.dtype(), .out = out_.out()};
  for (int i = 0; i < count_; ++i) {
    const auto& [values, weight, at] = pieces_[i];
    kernel.terms[i] = {values.in(), {at, at + values.size()}, weight, values.dtype()};
  }
  emit(out_.step(), kernel);
  return out_;
}

}  // namespace holdfast

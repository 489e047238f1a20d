// Logits to be matched: stored ones, or a teacher's. They may be older than some of the classes, and say nothing about
// those, so the losses here see only their own columns.
#pragma once

#include "engine/ops/losses.h"

namespace holdfast {

class Target : public Tensor {
 public:
  Target() = default;
  // Row i has columns_of(i) columns of its own.
  template <class ColumnsOf>
  Target(const Tensor& logits, const ColumnsOf& columns_of) : Tensor(logits) {
    const int64_t width = shape()[1];
    int64_t own = 0;
    for (int64_t row = 0; row < rows(); ++row) own += columns_of(row);
    if (own == size()) return;
    const auto is_own = [&](int64_t i) { return i % width < columns_of(i / width) ? 1.0f : 0.0f; };
    is_own_ = step().template input<float>(size(), is_own).reshape(shape());
    own_share_ = static_cast<double>(own) / static_cast<double>(size());
  }

  // z, with the other columns so low that a softmax gives them nothing, and with no gradient there.
  Tensor own_columns(const Tensor& z) const;
  Tensor own_columns() const { return own_columns(*this); }

  friend Tensor logit_mse(const Tensor& z, const Target& target);

 private:
  Tensor is_own_;  // absent if all are
  double own_share_ = 1;
};

Tensor logit_mse(const Tensor& z, const Target& target);
Tensor logit_kl(const Tensor& z, const Target& target, double temperature);
Tensor logit_row_norm(const Tensor& z, const Target& target);

}  // namespace holdfast

#pragma once

#include "engine/core/tensor.h"
#include "kernels/elementwise/elementwise.h"

namespace holdfast {

// Writes `out` as a constant plus any number of weighted pieces, in one kernel where there are at most eight.
// It records no gradient: autograd itself is built on it.
class Sum {
 public:
  explicit Sum(const Tensor& out, float constant = 0) : out_(out), constant_(constant) {}

  // Adds weight x values to the elements of `out` from `at` on.
  Sum& add(const Tensor& values, float weight = 1, int64_t at = 0);
  Tensor finish();

 private:
  struct Piece {
    Tensor values;
    float weight;
    int64_t at;
  };

  Tensor out_;
  float constant_;
  Piece pieces_[kernels::WeightedSum::kMaxTerms];
  int count_ = 0;
};

}  // namespace holdfast

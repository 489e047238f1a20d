// Fused ops on whole flat parameters and their gradients, in fp32. They edit gradients, and record none.
#pragma once

#include <cmath>

#include "engine/core/step.h"

namespace holdfast {

Tensor dot(const Tensor& a, const Tensor& b);
// sum += scale a b in place, or scale a if b is absent. `scale` is a scalar.
void add_product(const Tensor& sum, const Tensor& scale, const Tensor& a, const Tensor& b = {});

struct Penalized {
  Tensor penalty;   // the sum of importance (parameters - anchor)^2
  Tensor gradient;  // the given one plus weight x the penalty's, each element clamped to +-limit
};
Penalized penalize(const Tensor& gradient, const Tensor& parameters, const Tensor& anchor, const Tensor& importance,
                   double weight, float limit = INFINITY);

}  // namespace holdfast

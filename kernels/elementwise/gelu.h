// gelu(x) = x Phi(x), where Phi is the standard normal distribution: the exact form, not the one with tanh.
#pragma once

#include "kernels/loss/values.h"

namespace holdfast::kernels {

template <class V>
struct StandardNormal {
  V density, distribution;

  // The tail has the form of Abramowitz and Stegun's formula 26.2.17, with one more term and a minimax fit of its own.
  // That is within 1e-8, and so below fp32's rounding.
  HF_HD explicit StandardNormal(V x) : density(0.39894228f * exp_of(-0.5f * x * x)) {
    const V t = 1 / (1 + 0.275f * larger_of(x, -x));
    const V high = -0.829684436f + t * (1.13299692f + t * -0.287908137f);
    const V tail = density * t * (0.295304418f + t * (0.105555408f + t * (0.837049961f + t * high)));
    distribution = if_less(x, 0.0f, tail, 1 - tail);
  }
};

template <class V>
HF_HD V gelu(V x) {
  return x * StandardNormal<V>(x).distribution;
}

template <class V>
HF_HD V gelu_slope(V x) {
  const StandardNormal<V> normal(x);
  return normal.distribution + x * normal.density;
}

}  // namespace holdfast::kernels

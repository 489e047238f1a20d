// A new kernel. For d = x - target:  y = d^2 / 2 where |d| <= 1, and |d| - 1/2 beyond;  slope = dy/dx = d, clamped to
// +-1.
#pragma once

#include <cmath>

#include "kernels/base/kernel.h"

struct Huber {
  int64_t count;
  const float *x, *target;  // const pointers are read,
  float *y, *slope;         // and the others written

  HF_HD int64_t items() const { return count; }
  HF_HD void operator()(int64_t i) const {
    const float difference = x[i] - target[i];
    slope[i] = fminf(fmaxf(difference, -1), 1);
    y[i] = slope[i] * (difference - slope[i] / 2);
  }
  bool operator==(const Huber&) const = default;
};

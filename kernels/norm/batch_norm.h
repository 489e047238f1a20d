// BatchNorm, the residual sum and ReLU as one op in each direction, over x[rows, pixels, channels]:
//
//   y = relu(bn(x) + skip)        bn(x) = weight (x - mean) / sqrt(var + 1e-5) + bias
//
// where skip is nothing, a tensor, or a second BatchNorm (the block's projection). The rows form groups, one per
// forward pass. In training each group has its own mean and biased variance, and the running statistics take one update
// per group, in order. With g = dy where y > 0, and means taken over a group:
//
//   dx = weight / sd (g - mean(g) - (x - mean) mean(g (x - mean)) / sd^2)
//   dweight = sum g (x - mean) / sd        dbias = sum g        dskip = g
//
// With running statistics, the two mean() terms of dx vanish.
#pragma once

#include <cmath>

#include "kernels/base/kernel.h"

namespace holdfast::kernels {

// Consecutive groups of rows, held as runs of equal groups: a replay memory in 100 chunks is one run, or two.
struct Groups {
  static constexpr int kMaxRuns = 8;
  struct Run {
    int rows, repeats;
    bool operator==(const Run&) const = default;
  };
  Run runs[kMaxRuns];

  // False if there is no room for another run.
  bool append(int rows) {
    int used = 0;
    while (used < kMaxRuns && runs[used].repeats > 0) ++used;
    if (used > 0 && runs[used - 1].rows == rows) return ++runs[used - 1].repeats > 0;
    if (used < kMaxRuns) runs[used] = {rows, 1};
    return used < kMaxRuns;
  }
  HF_HD int count() const {
    int groups = 0;
    HF_UNROLL for (const Run& run : runs) groups += run.repeats;
    return groups;
  }
  HF_HD Range rows(int group) const {
    int begin = 0;
    HF_UNROLL for (const Run& run : runs) {
      if (group < run.repeats) return {begin + group * run.rows, begin + (group + 1) * run.rows};
      group -= run.repeats;
      begin += run.repeats * run.rows;
    }
    return {begin, begin};
  }
  bool operator==(const Groups&) const = default;
};

enum class Skip : uint8_t { none, identity, projection };

// How many inputs are normalised: the main one, and the projection if there is one.
HF_HD constexpr int branch_count(Skip skip) { return skip == Skip::projection ? 2 : 1; }

struct BatchNormShape {
  Groups groups;
  int pixels, channels;  // pixels per row
  DType dtype;
  Skip skip;
  bool batch_statistics;
  bool single_kernel;  // on a GPU, if a group fits on chip

  HF_HD Range group_pixels(int group) const {
    const Range rows = groups.rows(group);
    return {rows.begin * pixels, rows.end * pixels};
  }
  bool operator==(const BatchNormShape&) const = default;
};

// Calls body.operator()<T, kSkip>() with the shape's storage type and kind of skip.
template <class Body>
void specialize(const BatchNormShape& shape, const Body& body) {
  with_storage_type(shape.dtype, [&]<class T>(T) {
    if (shape.skip == Skip::none) return body.template operator()<T, Skip::none>();
    if (shape.skip == Skip::identity) return body.template operator()<T, Skip::identity>();
    body.template operator()<T, Skip::projection>();
  });
}

// What the forward pass leaves for the backward pass, per group and channel.
struct Moments {
  float mean, inverse_sd;
};

// bn(x) = scale x + shift.
struct Affine {
  float scale, shift;

  HF_HD Affine(Moments moments, float weight, float bias)
      : scale(weight * moments.inverse_sd), shift(bias - moments.mean * scale) {}
};

// One channel of one group, from the sums of d = x - pivot and d^2. The pivot is the group's first value, which keeps
// the variance from being a difference of two large numbers.
struct BatchStatistics {
  float mean, variance, count;

  template <class Sum>
  HF_HD BatchStatistics(float pivot, Sum sum, Sum sum_of_squares, int64_t values) : count(values) {
    const Sum offset = sum / values, spread = sum_of_squares / values - offset * offset;
    mean = pivot + offset;
    variance = spread < 0 ? 0 : spread;
  }
  HF_HD void fold_into(float& running_mean, float& running_variance) const {
    constexpr float kMomentum = 0.1f;
    running_mean += kMomentum * (mean - running_mean);
    running_variance += kMomentum * (variance * count / (count - 1) - running_variance);
  }
};

HF_HD Moments moments_of(float mean, float variance) { return {mean, 1 / sqrtf(variance + 1e-5f)}; }

// dx = of_g g + of_centred (x - mean) + constant, for one channel of one group.
struct InputGradient {
  float of_g, of_centred, constant;

  HF_HD InputGradient(const BatchNormShape& shape, int group, Moments moments, float weight, float sum_g,
                      float sum_g_centred)
      : of_g(weight * moments.inverse_sd) {
    const float share = shape.batch_statistics ? -of_g / shape.group_pixels(group).size() : 0;
    of_centred = share * sum_g_centred * moments.inverse_sd * moments.inverse_sd;
    constant = share * sum_g;
  }
};

// Both serve a float or a vector of them. NaN passes through relu, so that a diverged run is noticed.
template <class V>
HF_HD V relu(V x) {
  return x < 0 ? V{} : x;
}
template <class V>
HF_HD V where_positive(V y, V dy) {
  return y > 0 ? dy : V{};
}

struct BatchNormForward {
  struct Branch {
    const void* x;
    const float *weight, *bias;
    const float* running;    // [2, channels]: means, then variances
    float* running_updated;  // the same memory; null unless batch statistics are used
    Moments* moments;        // [groups, channels]
    bool operator==(const Branch&) const = default;
  };

  BatchNormShape shape;
  Branch branches[2];
  const void* skip;  // for Skip::identity
  void* y;
  uint8_t* mask;  // where y > 0, a bit per value; only on a GPU, and null for Skip::none

  bool operator==(const BatchNormForward&) const = default;
};

struct BatchNormBackward {
  struct Branch {
    const void* x;
    const float *weight, *bias;
    const Moments* moments;
    void* dx;
    float *dweight, *dbias;
    bool operator==(const Branch&) const = default;
  };

  BatchNormShape shape;
  Branch branches[2];
  const void *dy, *dy_extra;  // summed here, since a block's output feeds two ops; dy_extra may be null
  const void* y;              // on the CPU; null for Skip::none, where its sign is recomputed from x instead of read
  const uint8_t* mask;        // in place of y on a GPU
  void* g;                    // the skip's gradient; null for Skip::none

  bool operator==(const BatchNormBackward&) const = default;
};

size_t prepare(Cpu& cpu, const BatchNormForward& kernel);
size_t prepare(Cpu& cpu, const BatchNormBackward& kernel);
size_t prepare(Cuda& cuda, const BatchNormForward& kernel);
size_t prepare(Cuda& cuda, const BatchNormBackward& kernel);
void run(Cpu& cpu, const BatchNormForward& kernel);
void run(Cpu& cpu, const BatchNormBackward& kernel);
void run(Cuda& cuda, const BatchNormForward& kernel);
void run(Cuda& cuda, const BatchNormBackward& kernel);
// On a GPU that has clusters of blocks.
int launches(const BatchNormForward& kernel);
int launches(const BatchNormBackward& kernel);

}  // namespace holdfast::kernels

// Kernels over ranges of a network's flat parameters. Numbers that change from step to step are read from device
// memory, so that one captured graph serves every step.
#pragma once

#include <cmath>

#include "kernels/base/kernel.h"

namespace holdfast::kernels {

// One item of a flat range. A head may have any size, so a range may start off the 16-byte grid or end raggedly; only
// such packs move a value at a time.
class FlatPack {
 public:
  HF_HD FlatPack(int64_t item, int64_t count) : first_(item * kPack), left_(count - first_) {}

  HF_HD Pack load(const void* values, DType dtype = DType::f32) const {
    if (is_whole(values)) return load_pack(values, dtype, first_);
    Pack pack;
    HF_LANES(lane) pack[lane] = lane < left_ ? load_float(values, dtype, first_ + lane) : 0;
    return pack;
  }
  HF_HD void store(void* values, const Pack& pack, DType dtype = DType::f32) const {
    if (is_whole(values)) return store_pack(values, dtype, first_, pack);
    HF_LANES(lane) if (lane < left_) store_float(values, dtype, first_ + lane, pack[lane]);
  }

 private:
  HF_HD bool is_whole(const void* values) const {
    return left_ >= kPack && reinterpret_cast<uintptr_t>(values) % alignof(Pack) == 0;
  }

  int64_t first_, left_;
};

// What differs between the groups of parameters in one update.
struct GroupScalars {
  int64_t end;  // in the whole flat buffer
  float weight_decay;
  float mean_scale = 1, deviation_scale = 1;  // AdamW's bias corrections
};

struct ParameterGroups {
  int64_t first;               // where the kernel's range starts in the whole flat buffer
  const GroupScalars* groups;  // in order; the last ends with the buffer

  // One of the scalars, for each value of an item in a range of `count`.
  HF_HD Pack pack(float GroupScalars::*scalar, int64_t item, int64_t count) const {
    const int64_t begin = first + item * kPack, last = first + count - 1;
    const GroupScalars* group = groups;
    while (begin >= group->end) ++group;
    Pack values;
    HF_LANES(lane) values[lane] = group->*scalar;
    if (begin + kPack <= group->end) return values;
    HF_LANES(lane) {
      while (begin + lane <= last && begin + lane >= group->end) ++group;
      values[lane] = group->*scalar;
    }
    return values;
  }
  bool operator==(const ParameterGroups&) const = default;
};

// v = momentum v + g + weight_decay p;  p -= rate v.  Without momentum there is no v, and without weight decay there
// are no groups. g may be bf16, and is widened here. `direction` may be null or g itself, and gets v. `bf16_copy` may
// be null, and gets p.
struct SgdUpdate {
  int64_t count;
  float momentum;
  DType gradient_dtype;
  const float* rate;
  const void* gradient;
  float *velocity, *parameters, *direction;
  ParameterGroups groups;
  Bf16* bf16_copy;

  HF_HD int64_t items() const { return ceil_div(count, kPack); }
  HF_HD void operator()(int64_t item) const {
    const FlatPack at(item, count);
    const float step = *rate;
    Pack v = at.load(gradient, gradient_dtype), p = at.load(parameters);
    if (groups.groups != nullptr) {
      const Pack weight_decay = groups.pack(&GroupScalars::weight_decay, item, count);
      HF_LANES(lane) v[lane] += weight_decay[lane] * p[lane];
    }
    if (velocity != nullptr) {
      const Pack previous = at.load(velocity);
      HF_LANES(lane) v[lane] += momentum * previous[lane];
      at.store(velocity, v);
    }
    HF_LANES(lane) p[lane] -= step * v[lane];
    at.store(parameters, p);
    if (direction != nullptr) at.store(direction, v);
    if (bf16_copy != nullptr) at.store(bf16_copy, p, DType::bf16);
  }
  bool operator==(const SgdUpdate&) const = default;
};

void run(Cpu& cpu, const SgdUpdate& update);

// m = beta1 m + (1 - beta1) g;  v = beta2 v + (1 - beta2) g^2;  and with both corrected for their bias,
// p -= rate (m / (sqrt(v) + epsilon) + weight_decay p).  `direction` may be null or g itself, and gets that bracket.
// `bf16_copy` may be null, and gets p.
struct AdamWUpdate {
  static constexpr double kBeta2 = 0.999;
  static constexpr float kEpsilon = 1e-8f;

  int64_t count;
  float share1;  // 1 - beta1
  DType gradient_dtype;
  const float* rate;
  const void* gradient;
  float *mean, *mean_square, *parameters, *direction;
  ParameterGroups groups;
  Bf16* bf16_copy;

  HF_HD int64_t items() const { return ceil_div(count, kPack); }
  HF_HD void operator()(int64_t item) const {
    constexpr auto kShare2 = static_cast<float>(1 - kBeta2);
    const FlatPack at(item, count);
    const float step = *rate;
    const Pack g = at.load(gradient, gradient_dtype);
    const Pack weight_decay = groups.pack(&GroupScalars::weight_decay, item, count),
               mean_scale = groups.pack(&GroupScalars::mean_scale, item, count),
               deviation_scale = groups.pack(&GroupScalars::deviation_scale, item, count);
    Pack m = at.load(mean), v = at.load(mean_square), p = at.load(parameters), d;
    HF_LANES(lane) {
      m[lane] += share1 * (g[lane] - m[lane]);
      v[lane] += kShare2 * (g[lane] * g[lane] - v[lane]);
      d[lane] = mean_scale[lane] * m[lane] / (deviation_scale[lane] * sqrtf(v[lane]) + kEpsilon) +
                weight_decay[lane] * p[lane];
      p[lane] -= step * d[lane];
    }
    at.store(mean, m);
    at.store(mean_square, v);
    at.store(parameters, p);
    if (direction != nullptr) at.store(direction, d);
    if (bf16_copy != nullptr) at.store(bf16_copy, p, DType::bf16);
  }
  bool operator==(const AdamWUpdate&) const = default;
};

inline bool in_background(const SgdUpdate& /*update*/) { return true; }
inline bool in_background(const AdamWUpdate& /*update*/) { return true; }

// average = decay average + (1 - decay) values, computed from share = 1 - decay, which fp32 holds more exactly.
struct MovingAverage {
  int64_t count;
  const float *share, *values;
  float* average;

  HF_HD int64_t items() const { return ceil_div(count, kPack); }
  HF_HD void operator()(int64_t item) const {
    const FlatPack at(item, count);
    const float weight = *share;
    const Pack fresh = at.load(values);
    Pack mean = at.load(average);
    HF_LANES(lane) mean[lane] += weight * (fresh[lane] - mean[lane]);
    at.store(average, mean);
  }
  bool operator==(const MovingAverage&) const = default;
};

// A copy between fp32 and bf16, such as the GPU's working copy of the master weights.
struct Cast {
  int64_t count;
  DType from_dtype, to_dtype;
  const void* from;
  void* to;

  HF_HD int64_t items() const { return ceil_div(count, kPack); }
  HF_HD void operator()(int64_t item) const {
    const FlatPack at(item, count);
    at.store(to, at.load(from, from_dtype), to_dtype);
  }
  bool operator==(const Cast&) const = default;
};

}  // namespace holdfast::kernels

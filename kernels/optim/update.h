// Kernels over ranges of a network's flat parameters. Numbers that change from step to step are read from device
// memory, so that one captured graph serves every step.
#pragma once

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

// v = momentum v + g;  p -= rate v.  Without momentum there is no v. g may be bf16, and is widened here.
struct SgdUpdate {
  int64_t count;
  float momentum;
  DType gradient_dtype;
  const float* rate;
  const void* gradient;
  float *velocity, *parameters;

  HF_HD int64_t items() const { return ceil_div(count, kPack); }
  HF_HD void operator()(int64_t item) const {
    const FlatPack at(item, count);
    const float step = *rate;
    Pack direction = at.load(gradient, gradient_dtype), values = at.load(parameters);
    if (velocity != nullptr) {
      const Pack previous = at.load(velocity);
      HF_LANES(lane) direction[lane] += momentum * previous[lane];
      at.store(velocity, direction);
    }
    HF_LANES(lane) values[lane] -= step * direction[lane];
    at.store(parameters, values);
  }
  bool operator==(const SgdUpdate&) const = default;
};

inline bool in_background(const SgdUpdate& /*update*/) { return true; }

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

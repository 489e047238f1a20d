// Kernels of the methods that reason about whole gradients and each parameter's importance. Those that sum give a part
// per chunk, for the caller to add up.
#pragma once

#include <cmath>

#include "kernels/optim/update.h"

namespace holdfast::kernels {

// A group per chunk of a flat range.
struct Chunked {
  static constexpr int64_t kPacksPerChunk = 1024;

  int64_t count;
  float* parts;

  HF_HD static int64_t chunks(int64_t values) { return ceil_div(values, kPacksPerChunk * kPack); }
  HF_HD int64_t items() const { return chunks(count); }
  HF_HD int64_t item_size() const { return kPacksPerChunk * kPack; }

  // parts[chunk] = the sum of what add(pack, sums) adds to `sums` for each of its packs.
  template <class ThreadGroup, class Add>
  HF_HD void sum_chunk(ThreadGroup group, int64_t chunk, const Add& add) const {
    const Range packs =
        Range{chunk * kPacksPerChunk, (chunk + 1) * kPacksPerChunk}.intersect({0, ceil_div(count, kPack)});
    Pack sums{};
    for (int64_t pack = packs.begin + group.lane; pack < packs.end; pack += group.size)
      add(FlatPack(pack, count), sums);
    float sum = 0;
    HF_LANES(lane) sum += sums[lane];
    sum = group.sum(sum);
    if (group.lane == 0) parts[chunk] = sum;
  }
  bool operator==(const Chunked&) const = default;
};

// The sum of a b.
struct Dot : Chunked {
  const float *a, *b;

  template <class ThreadGroup>
  HF_HD void operator()(ThreadGroup group, int64_t chunk) const {
    sum_chunk(group, chunk, [&](const FlatPack& at, Pack& sums) {
      const Pack left = at.load(a), right = at.load(b);
      HF_LANES(lane) sums[lane] += left[lane] * right[lane];
    });
  }
  bool operator==(const Dot&) const = default;
};

// penalty = the sum of importance (p - anchor)^2;  out = gradient + weight dpenalty/dp, clamped to +-limit.
struct AnchorPenalty : Chunked {
  float weight, limit;
  const float *parameters, *anchor, *importance, *gradient;
  float* out;

  template <class ThreadGroup>
  HF_HD void operator()(ThreadGroup group, int64_t chunk) const {
    sum_chunk(group, chunk, [&](const FlatPack& at, Pack& sums) {
      const Pack now = at.load(parameters), then = at.load(anchor), stiffness = at.load(importance);
      Pack total = at.load(gradient);
      HF_LANES(lane) {
        const float moved = now[lane] - then[lane], pull = stiffness[lane] * moved,
                    sum = total[lane] + 2 * weight * pull;
        sums[lane] += pull * moved;
        const float capped = sum > limit ? limit : sum;
        total[lane] = capped < -limit ? -limit : capped;
      }
      at.store(out, total);
    });
  }
  bool operator==(const AnchorPenalty&) const = default;
};

// sum += scale a b, or scale a where b is null.
struct AddProduct {
  int64_t count;
  const float *scale, *a, *b;
  float* sum;

  HF_HD int64_t items() const { return ceil_div(count, kPack); }
  HF_HD void operator()(int64_t item) const {
    const FlatPack at(item, count);
    const float factor = *scale;
    Pack term = at.load(a), total = at.load(sum);
    if (b != nullptr) {
      const Pack other = at.load(b);
      HF_LANES(lane) term[lane] *= other[lane];
    }
    HF_LANES(lane) total[lane] += factor * term[lane];
    at.store(sum, total);
  }
  bool operator==(const AddProduct&) const = default;
};

}  // namespace holdfast::kernels

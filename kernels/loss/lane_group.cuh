// The group of group.h on the GPU: `width` neighbouring lanes of a warp, each moving 16 bytes at a time. A member
// always gets the same columns, so it may read back what it wrote. The whole warp must make each call together.
#pragma once

#include "kernels/backend/cuda/launch.cuh"
#include "kernels/loss/thread_group.h"
#include "kernels/optim/update.h"

namespace holdfast::kernels {

template <class F>
struct Recomputed {
  F f;
  Row row;
};

class LaneGroup {
 public:
  __device__ explicit LaneGroup(int64_t columns, int width = Warp::size)
      : columns_(static_cast<int>(columns)), width_(width), lane_(threadIdx.x & (width - 1)) {}

  __device__ bool leads() const { return lane_ == 0; }

  template <class F, class... Sources>
  __device__ float sum(const F& f, Sources... sources) const {
    return write_and_sum(
        OutputRow{nullptr}, [&](auto... values) { return written(0.0f, f(values...)); }, sources...);
  }

  template <class F>
  __device__ Cached<Recomputed<F>> cache(int /*slot*/, const F& f, Row row) const {
    return {{f, row}, sum(f, row)};
  }

  __device__ float max(Row row) const {
    float most = -INFINITY;
    for (int item = lane_; item * kPack < columns_; item += width_) {
      const Pack pack = load(row, item);
      HF_LANES(lane) if (item * kPack + lane < columns_) most = fmaxf(most, pack[lane]);
    }
    return reduce(most, [](float a, float b) { return fmaxf(a, b); });
  }

  template <class F, class... Sources>
  __device__ float write_and_sum(OutputRow out, const F& f, Sources... sources) const {
    float total = 0;
    for (int item = lane_; item * kPack < columns_; item += width_) {
      const Pack values = apply(f, columns_ - item * kPack, total, load(sources, item)...);
      if (out.values != nullptr) FlatPack(item, columns_).store(out.values, values, out.dtype);
    }
    return reduce(total, [](float a, float b) { return a + b; });
  }

 private:
  __device__ Pack load(Row row, int item) const { return FlatPack(item, columns_).load(row.values, row.dtype); }
  template <class F>
  __device__ Pack load(const Recomputed<F>& source, int item) const {
    Pack values = load(source.row, item);
    HF_LANES(lane) values[lane] = source.f(values[lane]);
    return values;
  }
  __device__ Pack load(ColumnNumbers /*source*/, int item) const {
    Pack numbers;
    HF_LANES(lane) numbers[lane] = static_cast<float>(item * kPack + lane);
    return numbers;
  }

  template <class F, class... Packs>
  __device__ static Pack apply(const F& f, int count, float& total, const Packs&... packs) {
    Pack values;
    HF_LANES(lane) {
      const Written<float> result = f(packs[lane]...);
      values[lane] = result.value;
      total += lane < count ? result.term : 0;
    }
    return values;
  }

  template <class Combine>
  __device__ float reduce(float value, Combine combine) const {
    for (int distance = width_ / 2; distance > 0; distance /= 2) {
      value = combine(value, __shfl_xor_sync(0xFFFFFFFF, value, distance));
    }
    return value;
  }

  int columns_, width_, lane_;
};

template <int kThreads>
__device__ void add_loss_parts(const float* parts, int count, float scale, float* loss) {
  float sum = 0;
  for (int i = threadIdx.x; i < count; i += kThreads) sum += parts[i];
  sum = Block<kThreads>().sum(sum);
  if (threadIdx.x == 0) *loss = scale * sum;
}

constexpr int kSumThreads = 256;

// The last launch of a loss that takes several blocks.
template <int kThreads = kSumThreads>
__global__ void sum_loss_parts(const float* parts, int count, float scale, float* loss) {
  add_loss_parts<kThreads>(parts, count, scale, loss);
}

}  // namespace holdfast::kernels

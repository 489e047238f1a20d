// What a GPU thread computes in BatchNorm's forward and backward pass; batch_norm.cu calls both in this order:
//
//   read(pixel), add(...)            adds a pixel to the thread's sums, and returns what is worth holding of it
//   coefficients(...)                turns one channel's totals over the group into the factors of the formula
//   combine_groups(...)              once per channel, with every group's totals
//   complete(pixel, held) or read_again(pixel), apply(...)        writes a pixel's results
//
// The functions that read do nothing else, so that several pixels can be in flight.
#pragma once

#include "kernels/backend/cuda/launch.cuh"
#include "kernels/norm/batch_norm_grid.h"

namespace holdfast::kernels {

// A thread has two parts to play. Over the data, it owns a pack of channels in every block.pixels()-th pixel of its
// chunk, and numbers those pixels from 0. In between, each of the first block.slab threads speaks for one channel.
class NormThread {
 public:
  int row, lane, pack_channel, own_channel, pixels = 0;
  bool has_pack, has_channel;

  __device__ NormThread(const BatchNormShape& shape, BatchNormBlock block)
      : row(threadIdx.x * kPack / block.slab),
        lane(threadIdx.x * kPack % block.slab),
        pack_channel(blockIdx.x * block.slab + lane),
        own_channel(blockIdx.x * block.slab + threadIdx.x),
        has_pack(pack_channel < shape.channels),
        has_channel(static_cast<int>(threadIdx.x) < block.slab && own_channel < shape.channels),
        step_(block.pixels()),
        stride_(step_ * shape.channels) {
    const Range chunk = shape.group_pixels(blockIdx.z).part(blockIdx.y, gridDim.y);
    if (has_pack) pixels = static_cast<int>(ceil_div(chunk.size() - row, step_));
    first_ = (chunk.begin + row) * shape.channels + pack_channel;
    first_in_mask_ = pack_channel / kPack * shape.group_pixels(gridDim.z).end + chunk.begin + row;
  }

  template <class T>
  __device__ PackOf<T> load(const void* map, int pixel) const {
    return load_pack(static_cast<const T*>(map) + offset(pixel));
  }
  template <class T, class Values>
  __device__ void store(void* map, int pixel, const Values& values) const {
    store_pack(static_cast<T*>(map) + offset(pixel), values);
  }
  // A mask is [packs of channels, pixels], so that a warp's bytes lie together however narrow its slab.
  __device__ int64_t in_mask(int pixel) const { return first_in_mask_ + int64_t{pixel} * step_; }

 private:
  __device__ int64_t offset(int pixel) const { return first_ + int64_t{pixel} * stride_; }

  int step_, stride_;
  int64_t first_, first_in_mask_;
};

template <class T, int kCount>
struct Packs {
  static constexpr int size = kCount;
  PackOf<T> of[kCount];
};

template <class T, Skip kSkip>
class NormForward {
 public:
  using Kernel = BatchNormForward;
  using Value = T;
  static constexpr int kBranches = branch_count(kSkip), kSums = 2 * kBranches, kCoefficients = 2 * kBranches;
  using Held = Packs<T, kBranches>;
  using Terms = Packs<T, kSkip == Skip::none ? 1 : 2>;

  HF_HD static bool needs_sums(const Kernel& kernel) { return kernel.shape.batch_statistics; }

  __device__ NormForward(const Kernel& kernel, const NormThread& thread) : kernel_(kernel), thread_(thread) {
    if (thread.pixels == 0) return;
    HF_UNROLL for (int b = 0; b < kBranches; ++b) pivots_.of[b] =
        load_pack(pivots(b, blockIdx.z) + thread.pack_channel);
  }

  __device__ Held read(int pixel) const {
    Held x;
    HF_UNROLL for (int b = 0; b < kBranches; ++b) x.of[b] = thread_.load<T>(kernel_.branches[b].x, pixel);
    return x;
  }

  __device__ Held add(int /*pixel*/, const Held& x, bool /*will_be_held*/, Pack (&sums)[kSums]) const {
    HF_UNROLL for (int b = 0; b < kBranches; ++b) HF_LANES(lane) {
      const float offset = x.of[b][lane] - pivots_.of[b][lane];
      sums[2 * b][lane] += offset;
      sums[2 * b + 1][lane] += offset * offset;
    }
    return x;
  }

  __device__ void coefficients(const float (&totals)[kSums], float (&of)[kCoefficients]) const {
    const int c = thread_.own_channel, channels = kernel_.shape.channels;
    HF_UNROLL for (int b = 0; b < kBranches; ++b) {
      const Kernel::Branch& branch = kernel_.branches[b];
      Moments moments;
      if (kernel_.shape.batch_statistics) {
        const BatchStatistics batch = statistics(b, blockIdx.z, totals[2 * b], totals[2 * b + 1]);
        moments = moments_of(batch.mean, batch.variance);
      } else {
        moments = moments_of(branch.running[c], branch.running[channels + c]);
      }
      const Affine affine(moments, branch.weight[c], branch.bias[c]);
      of[2 * b] = affine.scale;
      of[2 * b + 1] = affine.shift;
      if (blockIdx.y == 0) branch.moments[blockIdx.z * channels + c] = moments;
    }
  }

  // total(group, which).
  template <class Total>
  __device__ void combine_groups(const Total& total) const {
    HF_UNROLL for (int b = 0; b < kBranches; ++b) {
      float* running = kernel_.branches[b].running_updated + thread_.own_channel;
      float mean = running[0], variance = running[kernel_.shape.channels];
      HF_NO_UNROLL for (unsigned group = 0; group < gridDim.z; ++group) {
        statistics(b, group, total(group, 2 * b), total(group, 2 * b + 1)).fold_into(mean, variance);
      }
      running[0] = mean;
      running[kernel_.shape.channels] = variance;
    }
  }

  __device__ Terms complete([[maybe_unused]] int pixel, const Held& x) const {
    if constexpr (kSkip == Skip::identity) {
      return {{x.of[0], thread_.load<T>(kernel_.skip, pixel)}};
    } else {
      return x;
    }
  }
  __device__ Terms read_again(int pixel) const { return complete(pixel, read(pixel)); }

  __device__ void apply(int pixel, const Terms& x, const Pack (&of)[kCoefficients]) const {
    Pack y;
    unsigned positive = 0;
    HF_LANES(lane) {
      float sum = x.of[0][lane] * of[0][lane] + of[1][lane];
      if constexpr (kSkip == Skip::identity) sum += x.of[1][lane];
      if constexpr (kSkip == Skip::projection) sum += x.of[1][lane] * of[2][lane] + of[3][lane];
      y[lane] = relu(sum);
      positive |= sum > 0 ? 1 << lane : 0;
    }
    thread_.store<T>(kernel_.y, pixel, y);
    if (kSkip != Skip::none) kernel_.mask[thread_.in_mask(pixel)] = positive;
  }

 private:
  __device__ const T* pivots(int b, int group) const {
    return static_cast<const T*>(kernel_.branches[b].x) +
           kernel_.shape.group_pixels(group).begin * kernel_.shape.channels;
  }
  __device__ BatchStatistics statistics(int b, int group, float sum, float sum_of_squares) const {
    return {static_cast<float>(pivots(b, group)[thread_.own_channel]), sum, sum_of_squares,
            kernel_.shape.group_pixels(group).size()};
  }

  const Kernel& kernel_;
  NormThread thread_;
  Held pivots_ = {};
};

template <class T, Skip kSkip>
class NormBackward {
 public:
  using Kernel = BatchNormBackward;
  using Value = T;
  static constexpr int kBranches = branch_count(kSkip), kSums = 1 + kBranches, kCoefficients = 3 * kBranches;
  using Held = Packs<T, kBranches + 1>;  // each x, then g
  struct Incoming {
    Held x_and_dy;
    PackOf<T> dy_extra;
    unsigned positive;
  };

  HF_HD static bool needs_sums(const Kernel& /*kernel*/) { return true; }

  __device__ NormBackward(const Kernel& kernel, const NormThread& thread) : kernel_(kernel), thread_(thread) {
    if (thread.pixels == 0) return;
    HF_UNROLL for (int b = 0; b < kBranches; ++b) HF_LANES(lane) {
      const int c = thread.pack_channel + lane;
      const Moments forward = moments(b, blockIdx.z, c);
      mean_[b][lane] = forward.mean;
      if constexpr (kSkip == Skip::none) {
        const Affine affine(forward, kernel.branches[b].weight[c], kernel.branches[b].bias[c]);
        scale_[lane] = affine.scale;
        shift_[lane] = affine.shift;
      }
    }
  }

  __device__ Incoming read(int pixel) const {
    Incoming incoming{read_x_and(kernel_.dy, pixel)};
    if (kernel_.dy_extra != nullptr) incoming.dy_extra = thread_.load<T>(kernel_.dy_extra, pixel);
    if (kSkip != Skip::none) incoming.positive = kernel_.mask[thread_.in_mask(pixel)];
    return incoming;
  }

  __device__ Held add(int pixel, const Incoming& incoming, bool will_be_held, Pack (&sums)[kSums]) const {
    const Held held = gate(incoming);
    const PackOf<T>& g = held.of[kBranches];
    HF_LANES(lane) {
      sums[0][lane] += g[lane];
      HF_UNROLL for (int b = 0; b < kBranches; ++b) sums[1 + b][lane] += g[lane] * (held.of[b][lane] - mean_[b][lane]);
    }
    // With a projection, g is no result, and is stored only to be read again.
    if (kSkip == Skip::identity || (kSkip == Skip::projection && !will_be_held)) thread_.store<T>(kernel_.g, pixel, g);
    return held;
  }

  __device__ void coefficients(const float (&totals)[kSums], float (&of)[kCoefficients]) const {
    const int c = thread_.own_channel;
    HF_UNROLL for (int b = 0; b < kBranches; ++b) {
      const InputGradient gradient(kernel_.shape, blockIdx.z, moments(b, blockIdx.z, c), kernel_.branches[b].weight[c],
                                   totals[0], totals[1 + b]);
      of[3 * b] = gradient.of_g;
      of[3 * b + 1] = gradient.of_centred;
      of[3 * b + 2] = gradient.constant;
    }
  }

  template <class Total>
  __device__ void combine_groups(const Total& total) const {
    const int c = thread_.own_channel;
    float dweight[kBranches] = {}, dbias = 0;
    HF_NO_UNROLL for (unsigned group = 0; group < gridDim.z; ++group) {
      dbias += total(group, 0);
      HF_UNROLL for (int b = 0; b < kBranches; ++b) dweight[b] += total(group, 1 + b) * moments(b, group, c).inverse_sd;
    }
    HF_UNROLL for (int b = 0; b < kBranches; ++b) {
      kernel_.branches[b].dweight[c] = dweight[b];
      kernel_.branches[b].dbias[c] = dbias;
    }
  }

  __device__ Held complete(int /*pixel*/, const Held& held) const { return held; }
  __device__ auto read_again(int pixel) const {
    if constexpr (kSkip == Skip::none) {
      return read(pixel);
    } else {
      return read_x_and(kernel_.g, pixel);
    }
  }

  __device__ void apply(int pixel, const Incoming& incoming, const Pack (&of)[kCoefficients]) const {
    apply(pixel, gate(incoming), of);
  }
  __device__ void apply(int pixel, const Held& held, const Pack (&of)[kCoefficients]) const {
    HF_UNROLL for (int b = 0; b < kBranches; ++b) {
      Pack dx;
      HF_LANES(lane) {
        const float g = held.of[kBranches][lane], centred = held.of[b][lane] - mean_[b][lane];
        dx[lane] = of[3 * b][lane] * g + of[3 * b + 1][lane] * centred + of[3 * b + 2][lane];
      }
      thread_.store<T>(kernel_.branches[b].dx, pixel, dx);
    }
  }

 private:
  __device__ Moments moments(int b, int group, int channel) const {
    return kernel_.branches[b].moments[group * kernel_.shape.channels + channel];
  }

  __device__ Held read_x_and(const void* gradient, int pixel) const {
    Held packs;
    HF_UNROLL for (int b = 0; b < kBranches; ++b) packs.of[b] = thread_.load<T>(kernel_.branches[b].x, pixel);
    packs.of[kBranches] = thread_.load<T>(gradient, pixel);
    return packs;
  }

  __device__ Held gate(const Incoming& incoming) const {
    Held held = incoming.x_and_dy;
    Pack g;
    HF_LANES(lane) {
      const bool is_positive = kSkip == Skip::none ? held.of[0][lane] * scale_[lane] + shift_[lane] > 0
                                                   : (incoming.positive & 1u << lane) != 0;
      g[lane] = is_positive ? held.of[kBranches][lane] + incoming.dy_extra[lane] : 0;
    }
    held.of[kBranches] = round_to<T>(g);
    return held;
  }

  const Kernel& kernel_;
  NormThread thread_;
  Pack mean_[kBranches] = {}, scale_ = {}, shift_ = {};
};

}  // namespace holdfast::kernels

// The small form of a pair loss on the GPU: one launch of one block, a warp per row, with barriers between its phases.
// At training size the unit rows and the rows x rows matrices fit in shared memory.
#pragma once

#include "kernels/loss/lane_group.cuh"
#include "kernels/loss/pair_rows.h"

namespace holdfast::kernels {

// What `width` neighbouring lanes have met between them.
__device__ inline Neighbours<float> merge_lanes(Neighbours<float> met, int width, float inverse_temperature) {
  for (int distance = width / 2; distance > 0; distance /= 2) {
    const auto other = [&](float value) { return __shfl_xor_sync(0xFFFFFFFF, value, distance); };
    met.merge({other(met.max), other(met.sum), other(met.positives)}, inverse_temperature);
  }
  return met;
}

template <OverPairs Kernel, int kBlockThreads = 1024>
class SmallPairs {
 public:
  static constexpr int kHeads = Kernel::kHeads, kThreads = kBlockThreads;

  SmallPairs(WorkspaceAllocator& allocator, const Kernel& kernel)
      : rows_(allocator, kernel, kernel.rows, round_up(kernel.columns, kPack)),
        matrices_(small_form_floats(kernel) <= kSmallFormSharedFloats ? nullptr
                                                                      : allocator.floats(small_form_floats(kernel))) {}

  __device__ void run(float* shared) const {
    const Matrices matrices{matrices_ != nullptr ? matrices_ : shared, kernel().rows,
                            static_cast<int>(kernel().columns)};
    const LaneGroup group(kernel().columns);
    float loss = 0;
    each_row([&](int i) { rows_.normalize(group, i, [&](int head) { return matrices.unit(head, i); }); });
    if constexpr (Kernel::kHasSoftmax) each_row([&](int i) { meet_neighbours(matrices, i); });
    each_row([&](int i) { loss += weigh(matrices, i); });
    each_row([&](int i) { add_pulls(matrices, i); });
    each_row([&](int i) { loss += rows_.finish(group, i) * (group.leads() ? 1 : 0); });
    loss = Block<kThreads>().sum(loss);
    if (threadIdx.x == 0) *kernel().loss = loss * kernel().loss_scale();
  }

 private:
  struct Matrices {
    float* values;
    int rows, columns;

    HF_HD int64_t stride() const { return small_form_stride(rows, columns); }
    __device__ float* unit(int head, int i) const { return values + (head * rows + i) * stride(); }
    __device__ float* pairs(int head, int i) const { return unit(head, i) + columns; }
    template <class Term>
    __device__ float sum(int head, int i, int j, const Term& term) const {
      const float *a = unit(head, i), *b = unit(head, j);
      float total = 0;
      for (int c = 0; c < columns; ++c) total += term(a[c], b[c]);
      return total;
    }
  };

  __device__ const Kernel& kernel() const { return rows_.kernel(); }

  template <class Body>
  __device__ void each_row(const Body& body) const {
    for (int i = threadIdx.x / Warp::size; i < kernel().rows; i += kThreads / Warp::size) body(i);
    __syncthreads();
  }

  __device__ void meet_neighbours(const Matrices& matrices, int i) const {
    const float inverse_temperature = kernel().inverse_temperature;
    Neighbours<float> met;
    for (int j = Warp().lane; j < kernel().rows; j += Warp::size) {
      const float dot = j == i ? kNoPair : matrices.sum(0, i, j, [](float a, float b) { return a * b; });
      matrices.pairs(0, i)[j] = dot;
      met.raise_max(dot, inverse_temperature);
      met.add(dot, rows_.anchor(i).label, rows_.anchor(j).label, inverse_temperature);
    }
    met = merge_lanes(met, Warp::size, inverse_temperature);
    if (Warp().lane == 0) rows_.resolve_defaults(i, met);
  }

  __device__ float weigh(const Matrices& matrices, int i) const {
    float loss = 0;
    for (int j = Warp().lane; j < kernel().rows; j += Warp::size) {
      PairTerms<float, kHeads> terms{};
      if constexpr (Kernel::kHasSoftmax) {
        const float dots[] = {matrices.pairs(0, i)[j]};
        terms = kernel().weigh(dots, rows_.anchor(i), rows_.anchor(j));
      } else if (j != i) {
        const auto squared_difference = [](float a, float b) { return (a - b) * (a - b); };
        terms = kernel().weigh_distances(matrices.sum(0, i, j, squared_difference),
                                         matrices.sum(1, i, j, squared_difference));
      }
      HF_UNROLL for (int head = 0; head < kHeads; ++head) matrices.pairs(head, i)[j] = terms.weights[head];
      loss += terms.loss;
    }
    return loss;
  }

  __device__ void add_pulls(const Matrices& matrices, int i) const {
    HF_UNROLL for (int head = 0; head < kHeads; ++head) {
      for (int c = Warp().lane; c < kernel().columns; c += Warp::size) {
        const float origin = Kernel::kHasSoftmax ? 0 : matrices.unit(head, i)[c];
        float sum = 0;
        for (int j = 0; j < kernel().rows; ++j)
          sum += matrices.pairs(head, i)[j] * (matrices.unit(head, j)[c] - origin);
        rows_.pull(head, i)[c] = sum;
      }
    }
  }

  PairRows<Kernel> rows_;
  float* matrices_;  // null if they fit in shared memory
};

template <OverPairs Kernel>
__global__ void __launch_bounds__(SmallPairs<Kernel>::kThreads) small_pair_loss(SmallPairs<Kernel> loss) {
  __shared__ float matrices[kSmallFormSharedFloats];
  loss.run(matrices);
}

}  // namespace holdfast::kernels

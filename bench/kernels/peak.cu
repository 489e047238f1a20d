#include "bench/kernels/peak.h"
#include "kernels/backend/cuda/tensor_cores.cuh"

namespace holdfast::kernels {
namespace {

constexpr int kThreads = 256, kChains = 8;  // independent sums, to hide the latency

template <bool kOnTensorCores>
__global__ void multiply_and_add(PeakArithmetic kernel, float small) {
  const HalfPair pair = to_halves(small, small);
  const Square square{{pair, pair, pair, pair}};
  float sums[kChains][4];
  HF_UNROLL for (int i = 0; i < 4 * kChains; ++i) sums[i / 4][i % 4] = static_cast<float>(i);
  for (int round = 0; round < kernel.rounds; ++round) {
    HF_UNROLL for (auto& chain : sums) {
      if constexpr (kOnTensorCores) {
        multiply_add(chain, square, square, 0);
      } else {
        HF_UNROLL for (float& sum : chain) sum = sum * small + small;
      }
    }
  }
  float total = 0;
  HF_UNROLL for (int i = 0; i < 4 * kChains; ++i) total += sums[i / 4][i % 4];
  const float per_chain = kOnTensorCores ? 2 * 16 * 16 * 8 / Warp::size : 2 * 4;
  // The sums are never negative, but the compiler cannot know that.
  if (total < 0) *kernel.flops = total;
  if (total >= 0 && blockIdx.x + threadIdx.x == 0)
    *kernel.flops = per_chain * kChains * kThreads * gridDim.x * kernel.rounds;
}

}  // namespace

void run(Cuda& cuda, const PeakArithmetic& kernel) {
  launch(cuda, kernel.dtype == DType::bf16 ? multiply_and_add<true> : multiply_and_add<false>,
         4 * cuda.properties().multiProcessorCount, kThreads, kernel, 0.01f);
}

}  // namespace holdfast::kernels

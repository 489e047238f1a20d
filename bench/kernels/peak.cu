#include "bench/kernels/peak.h"
#include "kernels/backend/cuda/launch.cuh"
#include "kernels/elementwise/elementwise.h"
#include "kernels/gemm/dense.h"

namespace holdfast::kernels {
namespace {

constexpr int kThreads = 256, kChains = 32;  // independent sums, to hide the latency

__global__ void multiply_and_add(PeakArithmetic kernel, float small) {
  float sums[kChains];
  HF_UNROLL for (int i = 0; i < kChains; ++i) sums[i] = static_cast<float>(i);
  for (int round = 0; round < kernel.rounds; ++round) {
    HF_UNROLL for (float& sum : sums) sum = sum * small + small;
  }
  float total = 0;
  HF_UNROLL for (const float sum : sums) total += sum;
  // The sums are never negative, but the compiler cannot know that.
  if (total < 0) *kernel.flops = total;
  if (total >= 0 && blockIdx.x + threadIdx.x == 0)
    *kernel.flops = 2.0f * kChains * kThreads * gridDim.x * kernel.rounds;
}

// Many waves of cuBLAS's largest tiles: 8,448 on an H100.
int side_for(const Cuda& cuda) { return round_up(64 * cuda.properties().multiProcessorCount, 256); }
size_t matrix_bytes(const Cuda& cuda) { return sizeof(Bf16) * side_for(cuda) * side_for(cuda); }

// matrix x matrix^T. The two lie in the workspace, after the product's own share of it.
Dense square_in_workspace(Cuda& cuda, std::byte* workspace) {
  const int side = side_for(cuda);
  Dense square{side, side, side, false, true, nullptr, nullptr, nullptr, DType::bf16, DType::bf16};
  if (workspace == nullptr) return square;
  std::byte* const matrix = workspace + prepare(cuda, square);
  square.a = square.b = matrix;
  square.c = matrix + matrix_bytes(cuda);
  return square;
}

}  // namespace

size_t prepare(Cuda& cuda, const PeakArithmetic& kernel) {
  return kernel.dtype == DType::bf16 ? prepare(cuda, square_in_workspace(cuda, nullptr)) + 2 * matrix_bytes(cuda) : 0;
}

void run(Cuda& cuda, const PeakArithmetic& kernel) {
  if (kernel.dtype != DType::bf16)
    return launch(cuda, multiply_and_add, 4 * cuda.properties().multiProcessorCount, kThreads, kernel, 0.01f);
  const Dense square = square_in_workspace(cuda, cuda.workspace);
  check(cudaMemsetAsync(const_cast<void*>(square.a), 0x3C, matrix_bytes(cuda), cuda.stream()), "filling memory");
  for (int round = 0; round < kernel.rounds; ++round) run(cuda, square);
  run(cuda, WeightedSum{1, 2.0f * square.m * square.n * square.k * kernel.rounds, DType::f32, kernel.flops});
}

}  // namespace holdfast::kernels

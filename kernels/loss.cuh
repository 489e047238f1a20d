// The CUDA loop of a fused loss: a warp per row. At training size the whole loss is one block, whose scratch is shared
// memory and whose phases are a barrier apart. A larger one takes a launch per phase.
#pragma once

#include "kernels/cuda/launch.cuh"
#include "kernels/loss.h"

namespace holdfast::kernels {

constexpr int kSharedScratchFloats = 11 * 1024;  // under the 48 KB that every card gives a block
constexpr int kOneBlockWork = 256 * 1024;        // pairs x columns, or 16 x elements: about what a launch costs
constexpr int kOneBlockThreads = 1024, kPhaseThreads = 128;

template <FusedLoss Kernel>
__global__ void __launch_bounds__(kOneBlockThreads) loss_in_one_block(Kernel kernel) {
  __shared__ float scratch[Kernel::kPhases > 1 ? kSharedScratchFloats : 1];
  const Warp warp;
  float loss = 0;
  for (int phase = 0; phase < Kernel::kPhases; ++phase) {
    for (int row = threadIdx.x / Warp::size; row < kernel.rows; row += kOneBlockThreads / Warp::size) {
      loss += kernel.phase(phase, warp, row, scratch);
    }
    __syncthreads();
  }
  loss = Block<kOneBlockThreads>().sum(warp.lane == 0 ? loss : 0);
  if (threadIdx.x == 0) *kernel.loss = loss;
}

template <FusedLoss Kernel>
__global__ void loss_phase(Kernel kernel, int phase, float* scratch, float* parts) {
  const Warp warp;
  const int row = blockIdx.x * (kPhaseThreads / Warp::size) + threadIdx.x / Warp::size;
  if (row >= kernel.rows) return;
  const float part = kernel.phase(phase, warp, row, scratch);
  if (warp.lane == 0) parts[row] = phase == 0 ? part : parts[row] + part;
}

template <int kThreads>
__global__ void sum_loss_parts(const float* parts, int count, float* loss) {
  float sum = 0;
  for (int i = threadIdx.x; i < count; i += kThreads) sum += parts[i];
  sum = Block<kThreads>().sum(sum);
  if (threadIdx.x == 0) *loss = sum;
}

template <FusedLoss Kernel>
void run(Cuda& cuda, const Kernel& kernel) {
  const int64_t work = kernel.rows * kernel.row_work() * (Kernel::kPhases > 1 ? 1 : 16);  // global reads cost more
  if (work <= kOneBlockWork && kernel.scratch_floats() <= kSharedScratchFloats) {
    return launch(cuda, loss_in_one_block<Kernel>, 1, kOneBlockThreads, kernel);
  }
  auto* scratch = reinterpret_cast<float*>(cuda.workspace);
  float* parts = scratch + kernel.scratch_floats();
  const unsigned blocks = ceil_div(kernel.rows, kPhaseThreads / Warp::size);
  for (int phase = 0; phase < Kernel::kPhases; ++phase) {
    launch(cuda, loss_phase<Kernel>, blocks, kPhaseThreads, kernel, phase, scratch, parts);
  }
  launch(cuda, sum_loss_parts<256>, 1, 256, parts, kernel.rows, kernel.loss);
}

}  // namespace holdfast::kernels

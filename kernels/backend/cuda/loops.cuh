// The CUDA loops for the kernel shapes of kernels/base/kernel.h: a thread per item, or a block per item.
#pragma once

#include "kernels/backend/cuda/launch.cuh"
#include "kernels/base/kernel.h"

namespace holdfast::kernels {

constexpr int kLoopThreads = 256;

template <ItemWise Kernel>
__global__ void thread_per_item(Kernel kernel) {
  const int64_t item = int64_t{blockIdx.x} * kLoopThreads + threadIdx.x;
  if (item < kernel.items()) kernel(item);
}

template <GroupWise Kernel>
__global__ void block_per_item(Kernel kernel) {
  kernel(Block<kLoopThreads>(), blockIdx.x);
}

template <ItemWise Kernel>
void run(Cuda& cuda, const Kernel& kernel) {
  if (kernel.items() == 0) return;
  launch(cuda, thread_per_item<Kernel>, ceil_div(kernel.items(), kLoopThreads), kLoopThreads, kernel);
}

template <GroupWise Kernel>
void run(Cuda& cuda, const Kernel& kernel) {
  if (kernel.items() == 0) return;
  launch(cuda, block_per_item<Kernel>, kernel.items(), kLoopThreads, kernel);
}

}  // namespace holdfast::kernels

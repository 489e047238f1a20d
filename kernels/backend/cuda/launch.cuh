// How every CUDA kernel is launched, and the two groups it can work in. There is no <<< >>> anywhere, so a C++ compiler
// can build the same source for the CPU launcher in tests/cuda_on_cpu.
#pragma once

#include <cuda_runtime.h>

#include <cmath>

#include "kernels/backend/cuda/cuda.h"

#ifdef __CUDACC__
#define HF_NO_UNROLL _Pragma("unroll 1")
#else
#define HF_NO_UNROLL
#endif

namespace holdfast::kernels {

template <class... Parameters, class... Arguments>
void launch(Cuda& cuda, void (*kernel)(Parameters...), cudaLaunchConfig_t config, const Arguments&... arguments) {
  config.stream = cuda.stream();
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

template <class... Parameters, class... Arguments>
void launch(Cuda& cuda, void (*kernel)(Parameters...), dim3 grid, unsigned threads, const Arguments&... arguments) {
  launch(cuda, kernel, cudaLaunchConfig_t{grid, threads}, arguments...);
}

// Every member of a group gets the result of sum() and max(), and all must call them together.
struct Warp {
  static constexpr int size = 32;
  int lane;

  __device__ Warp() : lane(threadIdx.x % size) {}

  template <class Combine>
  __device__ float reduce(float value, Combine combine) const {
    for (int distance = size / 2; distance > 0; distance /= 2) {
      value = combine(value, __shfl_xor_sync(0xFFFFFFFF, value, distance));
    }
    return value;
  }
  __device__ float sum(float value) const {
    return reduce(value, [](float a, float b) { return a + b; });
  }
  __device__ float max(float value) const {
    return reduce(value, [](float a, float b) { return fmaxf(a, b); });
  }
};

template <int kThreads>
struct Block {
  static constexpr int size = kThreads;
  int lane;

  __device__ Block() : lane(threadIdx.x) {}

  __device__ float sum(float value) const { return Warp().sum(exchange(Warp().sum(value), 0)); }
  __device__ float max(float value) const { return Warp().max(exchange(Warp().max(value), -INFINITY)); }

 private:
  // Hands warp w's value to lane w of every warp.
  __device__ float exchange(float value, float neutral) const {
    __shared__ float of_warp[kThreads / Warp::size];
    const int warp_lane = lane % Warp::size;
    if (warp_lane == 0) of_warp[lane / Warp::size] = value;
    __syncthreads();
    value = warp_lane < kThreads / Warp::size ? of_warp[warp_lane] : neutral;
    __syncthreads();  // the next call writes the same array
    return value;
  }
};

}  // namespace holdfast::kernels

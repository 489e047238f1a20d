// Found in place of the toolkit's header when kernels are built for the CPU launcher.
#pragma once

#include <cuda_runtime_api.h>

#include <utility>

#include "tests/cuda_on_cpu/launcher.h"

#undef __global__
#undef __device__
#undef __grid_constant__
#undef __shared__
#undef __launch_bounds__
#define __global__
#define __device__
#define __grid_constant__
#define __shared__ static  // one block runs at a time
#define __launch_bounds__(...)

using cuda_on_cpu::blockDim;
using cuda_on_cpu::blockIdx;
using cuda_on_cpu::gridDim;
using cuda_on_cpu::threadIdx;

inline void __syncthreads(int line = __builtin_LINE()) { cuda_on_cpu::wait_for_block(line); }

inline void __syncwarp(int line = __builtin_LINE()) { cuda_on_cpu::share_with_warp(&line, sizeof line, line); }

inline void __threadfence() {}

inline unsigned atomicInc(unsigned* counter, unsigned largest) {
  return std::exchange(*counter, *counter >= largest ? 0 : *counter + 1);
}

// At these two, other blocks may take a turn.
inline void __nanosleep(unsigned /*nanoseconds*/) { cuda_on_cpu::yield_to_other_blocks(); }
inline unsigned atomicAdd(unsigned* counter, unsigned more) {
  const unsigned before = std::exchange(*counter, *counter + more);
  cuda_on_cpu::yield_to_other_blocks();
  return before;
}

inline int __ffs(int bits) { return __builtin_ffs(bits); }

inline float __shfl_xor_sync(unsigned /*all lanes*/, float value, int distance, int line = __builtin_LINE()) {
  return static_cast<const float*>(
      cuda_on_cpu::share_with_warp(&value, sizeof value, line))[threadIdx.x % 32 ^ distance];
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments&&... arguments) {
  static_assert((sizeof(Parameters) + ... + 0) <= 4096, "a kernel's parameters are limited to 4 KB");
  if (!cuda_on_cpu::has_room(reinterpret_cast<const void*>(kernel), *config)) return cudaErrorInvalidConfiguration;
  return cuda_on_cpu::launch(*config, [kernel, ... copies = Parameters(arguments)] { kernel(copies...); });
}

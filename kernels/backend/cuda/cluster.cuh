// Clusters of blocks, which from sm_90 on run at the same time and have a barrier, and dynamic shared memory.
#pragma once

#include <algorithm>

#include "kernels/backend/cuda/launch.cuh"

namespace holdfast::kernels {

// The most that a card lets a kernel be launched with.
struct Room {
  int cluster = 1;      // blocks
  size_t shared_bytes;  // dynamic, per block
};

// Asks for `shared_bytes`, or as many as the card has.
template <class... Parameters>
Room make_room(const Cuda& cuda, void (*kernel)(Parameters...), unsigned threads, size_t shared_bytes) {
  const auto* function = reinterpret_cast<const void*>(kernel);
  cudaFuncAttributes compiled{};
  check(cudaFuncGetAttributes(&compiled, function), "reading a kernel's attributes");
  Room room{.shared_bytes =
                std::min(shared_bytes, cuda.properties().sharedMemPerBlockOptin - compiled.sharedSizeBytes)};
  check(
      cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(room.shared_bytes)),
      "granting a kernel shared memory");
  // The kernel's architecture counts, not the card's: a new card may be running code that was built for an old one.
  if (compiled.ptxVersion >= 90) {
    const cudaLaunchConfig_t config{cuda.properties().multiProcessorCount, threads, room.shared_bytes};
    check(cudaOccupancyMaxPotentialClusterSize(&room.cluster, function, &config), "asking for the largest cluster");
  }
  return room;
}

// The blocks that differ only in blockIdx.y form a cluster.
template <class... Parameters, class... Arguments>
void launch_clusters(Cuda& cuda, void (*kernel)(Parameters...), dim3 grid, unsigned threads, size_t shared_bytes,
                     const Arguments&... arguments) {
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {1, grid.y, 1};
  launch(cuda, kernel, cudaLaunchConfig_t{grid, threads, shared_bytes, nullptr, &cluster, grid.y > 1 ? 1u : 0u},
         arguments...);
}

#ifdef __CUDACC__
// Every thread of the cluster calls this, and then sees what the others wrote before it, in global memory too.
__device__ inline void wait_for_cluster() {
#if __CUDA_ARCH__ >= 900
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
#else
  __trap();
#endif
}

__device__ inline void* dynamic_shared_memory() {
  extern __shared__ uint4 memory[];
  return memory;
}
#else
inline void wait_for_cluster(int line = __builtin_LINE()) { cuda_on_cpu::wait_for_cluster(line); }
inline void* dynamic_shared_memory() { return cuda_on_cpu::dynamic_shared_memory(); }
#endif

}  // namespace holdfast::kernels

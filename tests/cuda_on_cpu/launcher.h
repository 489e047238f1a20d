// Runs CUDA kernels on the CPU; see README.md.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <random>
#include <string>

namespace cuda_on_cpu {

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

// For kernels. `line` tells one barrier or shuffle from another.
void wait_for_block(int line);
void wait_for_cluster(int line);
void yield_to_other_blocks();
std::byte* dynamic_shared_memory();
// Gives every lane's `bytes` (at most 32), side by side. Good until this lane's next call.
const void* share_with_warp(const void* value, size_t bytes, int line);

// Runs the grid now. Returns what went wrong, or nothing.
std::string run_grid(dim3 grid, dim3 block, const std::function<void()>& kernel, dim3 cluster = {},
                     size_t shared_bytes = 0);
// The cluster that `config` asks for, or a single block.
dim3 cluster_of(const cudaLaunchConfig_t& config);
// False if the card would refuse the kernel this cluster or this much dynamic shared memory.
bool has_room(const void* kernel, const cudaLaunchConfig_t& config);

// Queues it on the stream.
cudaError_t launch(const cudaLaunchConfig_t& config, std::function<void()> kernel);
void enqueue(cudaStream_t stream, std::function<void()> work);

// The stand-in cuDNN's engines, in the order that its heuristics give. Only `slow` is slower than `quick`. Any
// beyond these are faster still, the last being fastest.
enum Engine { nondeterministic, unbuildable, wrong, refusing, slow, tensor_core, quick, kEngineCount };

// What the stand-in libraries and their tests share.
struct Machine {
  size_t memory_bytes = size_t{16} << 30;
  int major = 9;  // of the compute capability; before 8, the libraries refuse bf16
  int largest_cluster = 8, shared_bytes_per_block = 227 << 10;
  double clock_ms = 0;  // events read it; only cuDNN's engines advance it
  int64_t works_run = 0, graphs_launched = 0, convolution_plans_ranked = 0;
  int64_t captured_launches = 0, captured_chain = 0;  // of the latest graph: all, and the most that follow one another
  int last_engine = -1, engines = kEngineCount, broken_engine = -1;
  int winograd_engine = -1, inexact_engine = -1;  // the second is off by 0.03%
  bool fuses_convolutions = true, ignores_addends = false;
  int64_t overtakes = 0;      // how often a stream has gone on while another, which had been going, still could
  int driver = 0;             // a new plan's JSON holds it
  std::mt19937 stream_order;  // decides which stream goes next
  std::function<bool()> ignores_wait;  // if set, it is asked at each cudaStreamWaitEvent
};
Machine& machine();
bool is_device_memory(const void* pointer);

}  // namespace cuda_on_cpu

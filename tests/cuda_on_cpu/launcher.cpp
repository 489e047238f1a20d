#include "tests/cuda_on_cpu/launcher.h"

#include <boost/context/detail/fcontext.hpp>
#include <sanitizer/common_interface_defs.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include "tests/cuda_on_cpu/faults.h"

namespace cuda_on_cpu {

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace {

// Boost's public fibers cannot tell the sanitizers about a change of stack.
using boost::context::detail::fcontext_t;
using boost::context::detail::transfer_t;

constexpr int kWarpSize = 32, kMaxThreads = 1024, kMaxCluster = 8, kMaxShared = 32;
constexpr size_t kStackBytes = 128 << 10;
constexpr int kMostIdleTurns = 10000;

struct Stack {
  fcontext_t context = nullptr;
  const void* bottom = nullptr;
  size_t bytes = 0;
};

enum class State { ready, at_shuffle, at_barrier, at_cluster_barrier, asleep, done };

struct Thread {
  Stack stack;
  State state = State::done;
  int line = 0, shuffles = 0;
};

struct Block {
  std::array<Thread, kMaxThreads> threads;
  uint3 index;
  std::vector<std::byte> dynamic_shared;
  bool is_asleep = false;
};

std::array<Block, kMaxCluster> blocks;  // of the cluster that is running, or those that are asleep
Block* running = nullptr;
Stack scheduler;
const std::function<void()>* current_kernel = nullptr;
// Two alternating sets, so that a lane that runs ahead does not overwrite what the others have yet to read.
alignas(16) std::byte shared_values[kMaxThreads / kWarpSize][2][kWarpSize * kMaxShared];
std::minstd_rand order;

void arrive([[maybe_unused]] void* fake_stack, Stack& from, fcontext_t context) {
  from.context = context;
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_finish_switch_fiber(fake_stack, &from.bottom, &from.bytes);
#endif
}

void switch_to(Stack& other) {
  void* fake_stack = nullptr;
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_start_switch_fiber(&fake_stack, other.bottom, other.bytes);
#endif
  const fcontext_t context = boost::context::detail::jump_fcontext(other.context, nullptr).fctx;
  arrive(fake_stack, other, context);
}

void park(State state, int line) {
  running->threads[threadIdx.x].state = state;
  running->threads[threadIdx.x].line = line;
  switch_to(scheduler);
}

// A fiber serves one thread of every block in turn.
void serve(transfer_t from) {
  arrive(nullptr, scheduler, from.fctx);
  for (;; park(State::done, 0)) (*current_kernel)();
}

void resume(unsigned index) {
  Stack& stack = running->threads[index].stack;
  if (stack.context == nullptr) {
    void* memory = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const size_t bytes = kStackBytes - index * 448 % 4096;  // or all their tops would compete for the same cache sets
    stack = {boost::context::detail::make_fcontext(static_cast<char*>(memory) + bytes, bytes, serve), memory, bytes};
  }
  threadIdx = {index, 0, 0};
  switch_to(stack);
}

std::vector<unsigned> shuffled(unsigned count) {
  std::vector<unsigned> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  std::shuffle(indices.begin(), indices.end(), order);
  return indices;
}

// Until all its lanes are at a barrier or done: in lock-step with the other warps, it would hide a missing barrier.
std::string run_warp(unsigned warp, std::span<const unsigned> lane_order) {
  const std::span lanes = std::span(running->threads).subspan(warp * kWarpSize, kWarpSize);
  for (;;) {
    for (const unsigned lane : lane_order) {
      if (lanes[lane].state == State::ready) resume(warp * kWarpSize + lane);
    }
    const auto waiting =
        std::find_if(lanes.begin(), lanes.end(), [](auto& lane) { return lane.state == State::at_shuffle; });
    if (waiting == lanes.end()) return {};
    for (Thread& lane : lanes) {
      if (lane.state != State::at_shuffle || lane.line != waiting->line) {
        return "not every lane reached the shuffle at line " + std::to_string(waiting->line);
      }
      lane.state = State::ready;
    }
  }
}

// Until all its threads are at the cluster's barrier or done, or one is asleep.
std::string run_block(Block& block, std::span<const unsigned> lane_order) {
  running = &block;
  blockIdx = block.index;
  for (;;) {
    for (const unsigned warp : shuffled(blockDim.x / kWarpSize)) {
      if (std::string fault = run_warp(warp, lane_order); !fault.empty()) return fault;
    }
    if (block.is_asleep) return {};
    int line = 0;
    bool goes_on = false;
    for (Thread& thread : std::span(block.threads).first(blockDim.x)) {
      if (thread.state == State::done) continue;
      if (line != 0 && thread.line != line) {
        return "threads wait at different barriers, lines " + std::to_string(line) + " and " +
               std::to_string(thread.line);
      }
      line = thread.line;
      goes_on = thread.state == State::at_barrier;
      if (goes_on) thread.state = State::ready;
    }
    if (!goes_on) return {};
  }
}

std::string wake(Block& block, std::span<const unsigned> lane_order) {
  block.is_asleep = false;
  for (Thread& thread : std::span(block.threads).first(blockDim.x)) {
    if (thread.state == State::asleep) thread.state = State::ready;
  }
  return run_block(block, lane_order);
}

// Wakes blocks at random: until there is room for one more, and then for as long as a coin says; or until all are done.
std::string wake_some(std::span<const unsigned> lane_order, bool until_done) {
  for (int idle_turns = 0; idle_turns < kMostIdleTurns; ++idle_turns) {
    const auto asleep = std::ranges::count(blocks, true, &Block::is_asleep);
    if (asleep == 0 || (!until_done && asleep < kMaxCluster && order() % 2 == 0)) return {};
    Block& block = blocks[order() % kMaxCluster];
    if (!block.is_asleep) continue;
    if (std::string fault = wake(block, lane_order); !fault.empty()) return fault;
    if (!block.is_asleep) idle_turns = 0;
  }
  return "the blocks wait for something that never comes";
}

std::string run_cluster(std::span<Block> cluster, std::span<const unsigned> lane_order) {
  for (;;) {
    size_t waiting = 0;
    for (const unsigned rank : shuffled(cluster.size())) {
      const std::span threads = std::span(cluster[rank].threads).first(blockDim.x);
      for (Thread& thread : threads) thread = {thread.stack, State::ready};
      if (std::string fault = run_block(cluster[rank], lane_order); !fault.empty()) return fault;
      for (const Thread& thread : threads) waiting += thread.state == State::at_cluster_barrier ? 1 : 0;
    }
    if (waiting == 0) return {};
    if (waiting != cluster.size() * blockDim.x) return "not every thread reached the cluster's barrier";
  }
}

uint3 position_in(dim3 box, unsigned index) { return {index % box.x, index / box.x % box.y, index / box.x / box.y}; }

}  // namespace

void wait_for_block(int line) { park(State::at_barrier, line); }
void wait_for_cluster(int line) { park(State::at_cluster_barrier, line); }
void yield_to_other_blocks() {
  running->is_asleep = true;
  park(State::asleep, 0);
}
std::byte* dynamic_shared_memory() { return running->dynamic_shared.data(); }

const void* share_with_warp(const void* value, size_t bytes, int line) {
  std::byte* values = shared_values[threadIdx.x / kWarpSize][running->threads[threadIdx.x].shuffles++ % 2];
  std::memcpy(values + threadIdx.x % kWarpSize * bytes, value, bytes);
  park(State::at_shuffle, line);
  return values;
}

std::string run_grid(dim3 grid, dim3 block, const std::function<void()>& kernel, dim3 cluster, size_t shared_bytes) {
  if (block.x % kWarpSize != 0 || block.y * block.z != 1) return "the launcher takes blocks of whole warps along x";
  gridDim = grid;
  blockDim = block;
  current_kernel = &kernel;
  const std::vector<unsigned> lane_order = shuffled(kWarpSize);
  const dim3 clusters(grid.x / cluster.x, grid.y / cluster.y, grid.z / cluster.z);
  std::string fault;
  for (const unsigned index : shuffled(clusters.x * clusters.y * clusters.z)) {
    if (index == 0 && is_faulty(kernel.target_type().name())) continue;
    const std::span members(&*std::ranges::find(blocks, false, &Block::is_asleep), cluster.x * cluster.y * cluster.z);
    for (unsigned rank = 0; rank < members.size(); ++rank) {
      const uint3 outer = position_in(clusters, index), inner = position_in(cluster, rank);
      members[rank].index = {outer.x * cluster.x + inner.x, outer.y * cluster.y + inner.y,
                             outer.z * cluster.z + inner.z};
      members[rank].dynamic_shared = std::vector(shared_bytes, std::byte{0xFF});  // NaN, and no longer than was asked
    }
    fault = run_cluster(members, lane_order);
    if (fault.empty()) fault = wake_some(lane_order, /*until_done=*/false);
    if (!fault.empty()) break;
  }
  if (fault.empty()) fault = wake_some(lane_order, /*until_done=*/true);
  if (!fault.empty()) blocks.fill({});  // their fibers are stuck in the middle of the kernel
  return fault;
}

}  // namespace cuda_on_cpu

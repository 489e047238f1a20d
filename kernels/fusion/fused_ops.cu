// Each op is cut into parts of one block, and the parts are numbered in the order of the ops. A block draws the next
// number, waits for the ops that its own needs, does its part, and counts it as finished.
//
// So a block waits only for lower numbers, and those were drawn by blocks that are already running. Unlike a barrier
// across the grid, that cannot deadlock, however few blocks the card has room for beside other work.
#include <algorithm>
#include <array>
#include <new>

#include "kernels/fusion/fused_ops.h"
#include "kernels/fusion/fusible.h"
#include "kernels/fusion/matmul_tile.cuh"
#include "kernels/loss/rows.cuh"
#include "kernels/loss/small_pairs.cuh"

namespace holdfast::kernels {
namespace {

constexpr int kThreads = 512, kWarps = kThreads / Warp::size;
constexpr int kMostParts = 128;  // of a loop: one wave on an H100
constexpr int kSharedFloats = std::max(kSmallFormSharedFloats, MatmulTile::kSharedFloats);
static_assert(kThreads == MatmulTile::kThreads && kThreads == RowLossGrid::kThreads);

struct Table {
  struct Op {
    uint32_t waits_for;
    int end;             // the number after its last part's
    uint16_t parts, at;  // in `kernels`
    int kind;            // in Fusible
  };

  Op ops[kMaxFusedOps];
  alignas(void*) std::byte kernels[kMaxFusedBytes];
};

struct Counters {
  unsigned finished[kMaxFusedOps];  // parts of each op
  unsigned drawn, all_finished;
};

// After this and a barrier, the block sees what those parts wrote.
__device__ void wait_until(const volatile unsigned& finished, unsigned parts) {
  while (finished < parts) __nanosleep(32);
  __threadfence();
}

struct Part {
  int index, count;
  const unsigned* finished;  // how many of them are
  float* shared;
};

// How each kind of kernel is cut, and what a block does with its part.
template <class Kernel>
struct Fused;

template <ItemWise Kernel>
struct Fused<Kernel> {
  Kernel kernel;

  Fused(const Kernel& given, std::byte* /*workspace*/) : kernel(given) {}
  int parts() const { return std::clamp<int>(ceil_div(kernel.items(), kThreads), 1, kMostParts); }
  __device__ void run(const Part& part) const {
    HF_NO_UNROLL for (int i = part.index * kThreads + threadIdx.x; i < kernel.items(); i += part.count * kThreads) {
      kernel(i);
    }
  }
};

// A warp per item; but a long row, which is copied a byte at a time, gets a block.
template <GroupWise Kernel>
struct Fused<Kernel> {
  Kernel kernel;

  Fused(const Kernel& given, std::byte* /*workspace*/) : kernel(given) {}
  HF_HD bool takes_blocks() const { return std::is_same_v<Kernel, CopyRows> && kernel.item_size() > kWarps; }
  int parts() const { return std::max<int>(ceil_div(kernel.items(), takes_blocks() ? 1 : kWarps), 1); }
  __device__ void run(const Part& part) const {
    const int item = takes_blocks() ? part.index : part.index * kWarps + threadIdx.x / Warp::size;
    if (item < kernel.items()) takes_blocks() ? kernel(Block<kThreads>(), item) : kernel(Warp(), item);
  }
};

template <>
struct Fused<Matmul> {
  Matmul matmul;

  Fused(const Matmul& given, std::byte* /*workspace*/) : matmul(given) {}
  int parts() const { return MatmulTile::count(matmul); }
  __device__ void run(const Part& part) const { MatmulTile(matmul, part.index, part.shared).run(); }
};

// Where the rows take several parts, one more adds up their losses.
template <std::derived_from<RowLoss> Kernel>
struct Fused<Kernel> {
  Kernel kernel;
  RowLossGrid grid;
  float* losses;

  Fused(const Kernel& given, std::byte* workspace)
      : kernel(given), grid(given), losses(grid.blocks == 1 ? given.loss : reinterpret_cast<float*>(workspace)) {}
  int parts() const { return launches(kernel) - 1 + grid.blocks; }
  __device__ void run(const Part& part) const {
    if (part.index < grid.blocks) return row_loss_of_block(kernel, grid.width, part.index, losses);
    if (threadIdx.x == 0) wait_until(*part.finished, grid.blocks);
    __syncthreads();
    add_loss_parts<kThreads>(losses, grid.blocks, 1, kernel.loss);
  }
};

template <OverPairs Kernel>
struct Fused<Kernel> {
  SmallPairs<Kernel, kThreads> pairs;

  Fused(const Kernel& given, std::byte* workspace) : Fused(given, WorkspaceAllocator(workspace)) {}
  Fused(const Kernel& given, WorkspaceAllocator allocator) : pairs(allocator, given) {}
  int parts() const { return 1; }
  __device__ void run(const Part& part) const { pairs.run(part.shared); }
};

// The last block of all leaves the counters at zero.
__device__ void count_finished(Counters& counters, int op) {
  __threadfence();
  atomicAdd(&counters.finished[op], 1);
  __threadfence();
  if (atomicAdd(&counters.all_finished, 1) + 1 < gridDim.x) return;
  __threadfence();
  counters = {};
}

__global__ void __launch_bounds__(kThreads) fused_ops(const __grid_constant__ Table table, Counters* counters) {
  alignas(Pack) __shared__ float shared[kSharedFloats];
  __shared__ int drawn;
  if (threadIdx.x == 0) drawn = static_cast<int>(atomicAdd(&counters->drawn, 1));
  __syncthreads();
  const int number = drawn;
  int index = 0;
  while (number >= table.ops[index].end) ++index;
  const Table::Op& op = table.ops[index];

  if (threadIdx.x < kMaxFusedOps && (op.waits_for >> threadIdx.x & 1) != 0)
    wait_until(counters->finished[threadIdx.x], table.ops[threadIdx.x].parts);
  __syncthreads();
  const Part part{number - op.end + op.parts, op.parts, &counters->finished[index], shared};
  Fusible::visit_at(op.kind, [&](auto kind) {
    reinterpret_cast<const Fused<typename decltype(kind)::type>*>(table.kernels + op.at)->run(part);
  });
  __syncthreads();
  if (threadIdx.x == 0) count_finished(*counters, index);
}

// Returns its parts.
template <class Kernel>
int place(const FusedOp& op, std::byte* where) {
  static_assert(sizeof(Fused<Kernel>) <= kFusedBytes<Kernel> && kFusedBytes<Kernel> % alignof(void*) == 0);
  return (new (where) Fused<Kernel>(*static_cast<const Kernel*>(op.kernel), op.workspace))->parts();
}

template <class... Kernels>
constexpr auto placers_of(KernelList<Kernels...> /*list*/) {
  return std::array{&place<Kernels>...};
}

}  // namespace

void run_fused(Cuda& cuda, std::span<const FusedOp> ops) {
  Table table{};
  int end = 0;
  size_t at = 0;
  for (size_t i = 0; i < ops.size(); ++i) {
    const int kind = Fusible::index_of(*ops[i].type), parts = placers_of(Fusible())[kind](ops[i], table.kernels + at);
    end += parts;
    table.ops[i] = {ops[i].waits_for, end, static_cast<uint16_t>(parts), static_cast<uint16_t>(at), kind};
    at += fused_needs(*ops[i].type, ops[i].kernel).bytes;
  }
  launch(cuda, fused_ops, end, kThreads, table, reinterpret_cast<Counters*>(cuda.counters()));
}

}  // namespace holdfast::kernels

// Picks a pair loss's form on the GPU, and launches its passes.
#include "kernels/loss/tiled_pairs.cuh"

namespace holdfast::kernels {
namespace {

template <class Kernel>
__global__ void start_rows(TiledPairs<Kernel> loss) {
  loss.start_rows();
}

__global__ void __launch_bounds__(kTileThreads) meet_neighbours(TiledPairs<Supcon> loss) {
  __shared__ StagedTile staged[2];
  loss.meet_neighbours(staged);
}

__global__ void finish_own_rows(TiledPairs<Supcon> loss) { loss.finish_own_rows(); }

template <class Kernel>
__global__ void __launch_bounds__(kTileThreads) weigh_and_pull(TiledPairs<Kernel> loss) {
  __shared__ StagedTile staged[2];
  loss.weigh_and_pull(staged);
}

template <class Kernel>
__global__ void finish_rows(TiledPairs<Kernel> loss) {
  loss.finish_rows();
}

}  // namespace

template <OverPairs Kernel>
size_t prepare(Cuda& cuda, const Kernel& kernel) {
  return is_small_on_gpu(kernel)
             ? workspace_bytes_of<SmallPairs<Kernel>>(kernel)
             : workspace_bytes_of<TiledPairs<Kernel>>(kernel, cuda.properties().multiProcessorCount);
}

template <OverPairs Kernel>
void run(Cuda& cuda, const Kernel& kernel) {
  WorkspaceAllocator allocator(cuda.workspace);
  if (is_small_on_gpu(kernel)) {
    return launch(cuda, small_pair_loss<Kernel>, 1, SmallPairs<Kernel>::kThreads,
                  SmallPairs<Kernel>(allocator, kernel));
  }
  const TiledPairs<Kernel> loss(allocator, kernel, cuda.properties().multiProcessorCount);
  launch(cuda, start_rows<Kernel>, loss.row_blocks(), kTileThreads, loss);
  if constexpr (Kernel::kHasSoftmax) {
    launch(cuda, meet_neighbours, loss.tile_grid(), kTileThreads, loss);
    launch(cuda, finish_own_rows, loss.row_blocks(), kTileThreads, loss);
  }
  launch(cuda, weigh_and_pull<Kernel>, loss.tile_grid(), kTileThreads, loss);
  launch(cuda, finish_rows<Kernel>, loss.row_blocks(), kTileThreads, loss);
  launch(cuda, sum_loss_parts<>, 1, kSumThreads, loss.parts(), loss.part_count(), kernel.loss_scale(), kernel.loss);
}

template size_t prepare(Cuda&, const Supcon&);
template size_t prepare(Cuda&, const Discrepancy&);
template void run(Cuda&, const Supcon&);
template void run(Cuda&, const Discrepancy&);

}  // namespace holdfast::kernels

#include "kernels/norm/batch_norm_grid.h"

#include <algorithm>

namespace holdfast::kernels {
namespace {

// One wave on an H100. A cluster must lie within one of its seven or eight groups of multiprocessors, so fewer count.
constexpr int kMultiprocessors = 132, kMultiprocessorsInClusters = 112;
constexpr int kFewPixels = 4;  // for a thread: splitting them further would gain less than it costs

int64_t pixels_of_largest_group(const BatchNormShape& shape) {
  return int64_t{std::ranges::max(shape.groups.runs, {}, &Groups::Run::rows).rows} * shape.pixels;
}

BatchNormGrid grid_of(const BatchNormShape& shape, bool single_kernel, int chunks) {
  const BatchNormBlock block = single_kernel ? kSingleKernelBlock : kTwoKernelBlock;
  return {single_kernel, ceil_div(shape.channels, block.slab), chunks,
          static_cast<int>(ceil_div(pixels_of_largest_group(shape), chunks * block.pixels()))};
}

// The largest group gets its share of one wave.
BatchNormGrid two_kernel_grid(const BatchNormShape& shape) {
  constexpr int kWave = kMultiprocessors * kThreadsPerMultiprocessor / kTwoKernelBlock.threads;
  const BatchNormGrid whole = grid_of(shape, false, 1);
  const int64_t all_pixels = shape.group_pixels(shape.groups.count()).end;
  const auto share = static_cast<int>(kWave * pixels_of_largest_group(shape) / std::max<int64_t>(all_pixels, 1));
  return grid_of(shape, false,
                 std::max(1, std::min(share / whole.slabs, ceil_div(whole.pixels_per_thread, kFewPixels))));
}

BatchNormGrid best_grid(const BatchNormShape& shape, int largest_cluster) {
  BatchNormGrid grid = grid_of(shape, true, 1);
  const auto blocks = [&] { return int64_t{grid.slabs} * grid.chunks * shape.groups.count(); };
  while (grid.pixels_per_thread > kFewPixels && 2 * grid.chunks <= std::min(largest_cluster, kLargestCluster) &&
         2 * blocks() <= kMultiprocessorsInClusters) {
    grid = grid_of(shape, true, 2 * grid.chunks);
  }
  // Blocks that leave most of the card idle must have less to do, or the second launch would be the cheaper.
  const size_t most_bytes = 2 * blocks() >= kMultiprocessorsInClusters ? kMostBytesHeld : kMostBytesHeld / 2;
  const size_t bytes = size_of(shape.dtype) * kPack * kSingleKernelBlock.threads * grid.pixels_per_thread;
  return shape.single_kernel && blocks() <= kMultiprocessors && bytes <= most_bytes ? grid : two_kernel_grid(shape);
}

}  // namespace

// With running statistics there is nothing to sum, and only the second of the two kernels runs.
BatchNormGrid grid_for(const BatchNormForward& kernel, int largest_cluster) {
  return kernel.shape.batch_statistics ? best_grid(kernel.shape, largest_cluster) : two_kernel_grid(kernel.shape);
}
BatchNormGrid grid_for(const BatchNormBackward& kernel, int largest_cluster) {
  return best_grid(kernel.shape, largest_cluster);
}

int launches(const BatchNormForward& kernel) {
  return grid_for(kernel).single_kernel || !kernel.shape.batch_statistics ? 1 : 2;
}
int launches(const BatchNormBackward& kernel) { return grid_for(kernel).single_kernel ? 1 : 2; }

}  // namespace holdfast::kernels

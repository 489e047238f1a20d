// A row loss on the GPU: a group of `width` lanes per row.
#pragma once

#include "kernels/loss/lane_group.cuh"
#include "kernels/loss/rows.h"

namespace holdfast::kernels {

// Writes the gradient of one block's rows, and their share of the loss to parts[block].
template <class Kernel>
__device__ void row_loss_of_block(const Kernel& kernel, int width, int block, float* parts) {
  const int row = block * (RowLossGrid::kThreads / width) + threadIdx.x / width;
  const bool exists = row < kernel.rows;  // a group with no row still takes part in its warp's shuffles
  const LaneGroup group(exists ? kernel.columns : 0, width);
  const float loss = kernel.of_row(group, exists ? row : 0);
  const float sum = Block<RowLossGrid::kThreads>().sum(exists && group.leads() ? loss : 0);
  if (threadIdx.x == 0) parts[block] = sum / kernel.rows;
}

}  // namespace holdfast::kernels

// The shape that every fused loss shares: one launch gives the loss and its gradient, all in fp32.
//
// A loss works row by row, in kPhases phases. phase(p, team, row, scratch) may read whatever earlier phases wrote to
// `scratch`, for any row, and returns that row's part of the loss. The loops are in cpu/loops.h and loss.cuh.
#pragma once

#include "kernels/kernel.h"

namespace holdfast::kernels {

template <class Kernel>
concept FusedLoss = requires(const Kernel kernel, float* scratch) {
  Kernel::kPhases;
  kernel.rows;
  kernel.row_work();  // about how many elements a row visits
  kernel.scratch_floats();
  *kernel.loss = kernel.phase(0, Solo{}, 0, scratch);
};

// The workspace holds the scratch, then each row's part of the loss.
template <FusedLoss Kernel>
size_t prepare(auto& /*context*/, const Kernel& kernel) {
  return (kernel.scratch_floats() + kernel.rows) * sizeof(float);
}

template <FusedLoss Kernel>
void run(Cuda& cuda, const Kernel& kernel);

}  // namespace holdfast::kernels

// What a kernel is: a plain struct of sizes and pointers that compares with ==, and for each back end
//
//   void run(Context&, const Kernel&);                 never allocates or waits
//   size_t prepare(Context&, const Kernel&);           optional: builds plans, returns the workspace it wants in bytes
//
// and, where the default is wrong, for a GPU
//
//   int launches(const Kernel&);                       how many run() makes, a library's call counting as one; else 1
//   bool in_background(const Kernel&);                 whether the step's main chain can go on without its result
//
// Const pointers are read and the others written, each only within the tensor that it was made from: that is how the
// engine knows which kernels may run side by side. Sums run in a fixed order, so results repeat bit for bit.
//
// A kernel of one of the shapes below states only its formula. Its CPU loop is in kernels/backend/cpu/loops.h; for
// CUDA, one line in a .cu file instantiates the loop in kernels/backend/cuda/loops.cuh.
#pragma once

#include "kernels/base/pack.h"

namespace holdfast::kernels {

class Cpu;
class Cuda;

// A group is the threads that share one item: each takes every size-th element from `lane` on. On the CPU it is one
// thread; on the GPU a warp or a block.
struct SingleThread {
  static constexpr int lane = 0, size = 1;
  float sum(float value) const { return value; }
  float max(float value) const { return value; }
};

// kernel(i) for every i below kernel.items(), in any order.
template <class Kernel>
concept ItemWise = requires(const Kernel kernel) {
  kernel.items();
  kernel(int64_t{});
};

// kernel(group, i) for every i below kernel.items(), each about kernel.item_size() elements of work.
template <class Kernel>
concept GroupWise = requires(const Kernel kernel) {
  kernel.item_size();
  kernel(SingleThread{}, int64_t{});
};

template <ItemWise Kernel>
void run(Cuda& cuda, const Kernel& kernel);
template <GroupWise Kernel>
void run(Cuda& cuda, const Kernel& kernel);

}  // namespace holdfast::kernels

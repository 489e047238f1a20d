// How BatchNorm is spread over a GPU. A block takes a slab of channels in one chunk of one group's pixels.
//
// The chunks must add their sums before any can be normalised. Where a group's slab fits in one cluster of blocks, the
// cluster's barrier does that within a single kernel. Otherwise it takes two kernels.
#pragma once

#include "kernels/norm/batch_norm.h"

namespace holdfast::kernels {

struct BatchNormBlock {
  int threads, slab;

  // How many pixels it reads at once, each thread taking a pack of channels.
  HF_HD constexpr int pixels() const { return threads * kPack / slab; }
};

// The narrow slab is still a whole 32-byte sector in bf16. A multiprocessor has the registers for 512 threads.
constexpr BatchNormBlock kSingleKernelBlock{512, 16}, kTwoKernelBlock{256, 32};
constexpr int kThreadsPerMultiprocessor = 512;
constexpr size_t kMostBytesHeld = 128 << 10;  // by a block of the single kernel, between summing and normalising
constexpr int kLargestCluster = 8;            // that CUDA calls portable

struct BatchNormGrid {
  bool single_kernel;
  int slabs, chunks, pixels_per_thread;
};

// `largest_cluster` is 1 before sm_90. Nothing else about the card counts, so the order of the sums is fixed.
BatchNormGrid grid_for(const BatchNormForward& kernel, int largest_cluster = kLargestCluster);
BatchNormGrid grid_for(const BatchNormBackward& kernel, int largest_cluster = kLargestCluster);

}  // namespace holdfast::kernels

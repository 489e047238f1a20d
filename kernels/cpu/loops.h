// The CPU loops for the kernel shapes of kernels/kernel.h and kernels/loss.h.
#pragma once

#include <numeric>

#include "kernels/cpu/cpu.h"
#include "kernels/loss.h"

namespace holdfast::kernels {

template <ItemWise Kernel>
void run(Cpu& cpu, const Kernel& kernel) {
  cpu.for_ranges(kernel.items(), kPack, [&](auto /*simd*/, Range items) {
    const Kernel local = kernel;  // a copy that no store can alias stays in registers
    for (int64_t i = items.begin; i < items.end; ++i) local(i);
  });
}

template <TeamWise Kernel>
void run(Cpu& cpu, const Kernel& kernel) {
  cpu.for_ranges(kernel.items(), kernel.item_size(), [&](auto /*simd*/, Range items) {
    const Kernel local = kernel;
    for (int64_t i = items.begin; i < items.end; ++i) local(Solo{}, i);
  });
}

template <FusedLoss Kernel>
void run(Cpu& cpu, const Kernel& kernel) {
  auto* scratch = reinterpret_cast<float*>(cpu.workspace);
  float* parts = scratch + kernel.scratch_floats();
  std::fill_n(parts, kernel.rows, 0.0f);
  for (int phase = 0; phase < Kernel::kPhases; ++phase) {
    cpu.for_ranges(kernel.rows, kernel.row_work(), [&](auto /*simd*/, Range rows) {
      for (int row = rows.begin; row < rows.end; ++row) parts[row] += kernel.phase(phase, Solo{}, row, scratch);
    });
  }
  *kernel.loss = static_cast<float>(std::accumulate(parts, parts + kernel.rows, 0.0));
}

}  // namespace holdfast::kernels

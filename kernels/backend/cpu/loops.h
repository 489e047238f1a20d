// The CPU loops for the kernel shapes of kernels/base/kernel.h.
#pragma once

#include "kernels/backend/cpu/cpu.h"
#include "kernels/base/kernel.h"

namespace holdfast::kernels {

template <ItemWise Kernel>
void run(Cpu& cpu, const Kernel& kernel) {
  cpu.for_ranges(kernel.items(), kPack, [&](auto /*simd*/, Range items) {
    const Kernel local = kernel;  // a copy that no store can alias stays in registers
    for (int64_t i = items.begin; i < items.end; ++i) local(i);
  });
}

template <GroupWise Kernel>
void run(Cpu& cpu, const Kernel& kernel) {
  cpu.for_ranges(kernel.items(), kernel.item_size(), [&](auto /*simd*/, Range items) {
    const Kernel local = kernel;
    for (int64_t i = items.begin; i < items.end; ++i) local(SingleThread{}, i);
  });
}

}  // namespace holdfast::kernels

#include "kernels/backend/cpu/loops.h"
#include "kernels/optim/update.h"

namespace holdfast::kernels {

// The default update has none of the optional parts, and takes half as long again if each pack must test for them.
void run(Cpu& cpu, const SgdUpdate& update) {
  const bool is_plain = update.groups.groups == nullptr && update.direction == nullptr && update.bf16_copy == nullptr;
  if (!is_plain) return run<SgdUpdate>(cpu, update);
  cpu.for_ranges(update.items(), kPack, [&](auto /*simd*/, Range items) {
    const SgdUpdate plain{update.count,    update.momentum, update.gradient_dtype, update.rate,
                          update.gradient, update.velocity, update.parameters};
    for (int64_t i = items.begin; i < items.end; ++i) plain(i);
  });
}

}  // namespace holdfast::kernels

#include "kernels/backend/cpu/cpu.h"
#include "kernels/loss/simd_group.h"
#include "kernels/norm/layer_norm.h"

namespace holdfast::kernels {
namespace {

template <class S>
struct VectorsOfRow {
  static constexpr int first = 0, step = S::kLanes;

  float sum(typename S::Floats values) const { return sum_of_lanes(values); }
};

template <class Kernel>
void run_rows(const Cpu& cpu, const Kernel& kernel, int width) {
  cpu.for_ranges(kernel.rows, width, [&]<class S>(S, Range rows) {
    const Kernel local = kernel;  // a copy that no store can alias stays in registers
    for (int64_t row = rows.begin; row < rows.end; ++row) local.template run_row<S>(VectorsOfRow<S>(), row);
  });
}

}  // namespace

void run(Cpu& cpu, const LayerNorm& kernel) { run_rows(cpu, kernel, kernel.width); }
void run(Cpu& cpu, const LayerNormBackward& kernel) { run_rows(cpu, kernel, kernel.in.width); }

}  // namespace holdfast::kernels

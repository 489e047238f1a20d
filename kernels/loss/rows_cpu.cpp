#include <numeric>

#include "kernels/backend/cpu/cpu.h"
#include "kernels/loss/rows.h"
#include "kernels/loss/simd_group.h"

namespace holdfast::kernels {
namespace {

struct Layout {
  int threads;
  int64_t slot_floats;  // for each thread's group
  float *slots, *row_losses;

  Layout(WorkspaceAllocator& allocator, const Cpu& cpu, const RowLoss& loss)
      : threads(std::min(loss.rows, cpu.threads_for(loss.rows * loss.columns))),
        slot_floats(2 * round_up(loss.columns, 16) + 1024),  // a page apart, or prefetchers would steal the lines
        slots(allocator.floats(threads * slot_floats)),
        row_losses(allocator.floats(loss.rows)) {}
};

}  // namespace

size_t prepare(Cpu& cpu, const RowLoss& loss) { return workspace_bytes_of<Layout>(cpu, loss); }

template <std::derived_from<RowLoss> Kernel>
void run(Cpu& cpu, const Kernel& kernel) {
  WorkspaceAllocator allocator(cpu.workspace);
  const Layout layout(allocator, cpu, kernel);
  cpu.in_parallel(layout.threads, [&]<class S>(S, int thread) {
    const Kernel local = kernel;  // a copy that no store can alias stays in registers
    const SimdGroup<S> group(local.columns, layout.slots + thread * layout.slot_floats);
    const Range rows = Range{0, local.rows}.part(thread, layout.threads);
    for (int i = rows.begin; i < rows.end; ++i) layout.row_losses[i] = local.of_row(group, i);
  });
  *kernel.loss = static_cast<float>(std::reduce(layout.row_losses, layout.row_losses + kernel.rows, 0.0) / kernel.rows);
}

template void run(Cpu&, const CrossEntropy&);
template void run(Cpu&, const LogitKl&);
template void run(Cpu&, const LogitMse&);
template void run(Cpu&, const LogitRowNorm&);

}  // namespace holdfast::kernels

#include <numeric>

#include "kernels/cpu/cpu.h"
#include "kernels/losses/cpu_team.h"
#include "kernels/losses/rows.h"

namespace holdfast::kernels {

template <std::derived_from<RowLoss> Kernel>
void run(Cpu& cpu, const Kernel& kernel) {
  auto* parts = reinterpret_cast<float*>(cpu.workspace);
  cpu.for_ranges(kernel.rows, kernel.columns, [&]<class S>(S, Range rows) {
    const Kernel local = kernel;  // a copy that no store can alias stays in registers
    const VectorTeam<S> team(local.columns);
    for (int i = rows.begin; i < rows.end; ++i) parts[i] = local.of_row(team, i);
  });
  *kernel.loss = static_cast<float>(std::reduce(parts, parts + kernel.rows, 0.0) / kernel.rows);
}

template void run(Cpu&, const CrossEntropy&);
template void run(Cpu&, const LogitKl&);
template void run(Cpu&, const LogitMse&);
template void run(Cpu&, const LogitRowNorm&);

}  // namespace holdfast::kernels

// The CPU's loop for the kernels of column_sums.h: a part of the rows for each thread.
#pragma once

#include "kernels/backend/cpu/cpu.h"
#include "kernels/elementwise/column_sums.h"

namespace holdfast::kernels {

template <ColumnWise Kernel>
size_t prepare(Cpu& cpu, const Kernel& kernel) {
  return kernel.sums.partial_bytes(cpu.threads());
}

template <ColumnWise Kernel>
void run(Cpu& cpu, const Kernel& kernel) {
  const ColumnSums& sums = kernel.sums;
  const int columns = sums.columns, parts = cpu.threads_for(int64_t{sums.rows} * columns);
  auto* partial = reinterpret_cast<float*>(cpu.workspace);
  cpu.in_parallel(parts, [&]<class S>(S, int part) {
    const Kernel local = kernel;  // a copy that no store can alias stays in registers
    float *weight = sums.of_part(partial, part), *bias = weight + columns;
    std::fill_n(weight, 2 * columns, 0.0f);
    const Range rows = Range{0, sums.rows}.part(part, parts);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int column = 0; column < columns; column += S::kLanes) {
        const auto terms = local.template terms<S>(row, column);
        S::store(weight + column, S::load(weight + column) + terms.weight);
        S::store(bias + column, S::load(bias + column) + terms.bias);
      }
    }
  });
  for (int column = 0; column < columns; ++column) sums.add_up(partial, parts, column);
}

}  // namespace holdfast::kernels

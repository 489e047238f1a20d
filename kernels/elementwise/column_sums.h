// One more shape of kernel (see kernels/base/kernel.h), for the gradients of a weight and a bias that all rows share:
// kernel.terms<S>(row, column) visits each element of a matrix once, and its two terms are summed down the columns.
//
// Each part of the rows is summed alone, and then the parts in order, so no atomics are needed.
#pragma once

#include "kernels/base/kernel.h"
#include "kernels/elementwise/lanes.h"

namespace holdfast::kernels {

template <class V>
struct ColumnTerms {
  V weight, bias;
};

struct ColumnSums {
  static constexpr int kColumnMultiple = 16;  // whole vectors, on any CPU

  int rows, columns;
  float *weight, *bias;  // either may be null

  // `partial` is [parts, 2, columns].
  size_t partial_bytes(int parts) const { return sizeof(float) * parts * 2 * columns; }
  HF_HD float* of_part(float* partial, int64_t part) const { return partial + part * 2 * columns; }
  HF_HD void add_up(float* partial, int parts, int column) const {
    ColumnTerms<float> total{};
    for (int part = 0; part < parts; ++part) {
      total.weight += of_part(partial, part)[column];
      total.bias += of_part(partial, part)[columns + column];
    }
    if (weight != nullptr) weight[column] = total.weight;
    if (bias != nullptr) bias[column] = total.bias;
  }
  bool operator==(const ColumnSums&) const = default;
};

template <class Kernel>
concept ColumnWise = std::is_same_v<decltype(Kernel::sums), ColumnSums>;

constexpr int kRowsPerThread = 32;  // on a GPU

template <ColumnWise Kernel>
size_t prepare(Cuda& /*cuda*/, const Kernel& kernel) {
  return kernel.sums.partial_bytes(ceil_div(kernel.sums.rows, kRowsPerThread));
}
template <ColumnWise Kernel>
int launches(const Kernel& /*kernel*/) {
  return 2;
}
template <ColumnWise Kernel>
void run(Cuda& cuda, const Kernel& kernel);

}  // namespace holdfast::kernels

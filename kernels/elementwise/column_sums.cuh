// The CUDA loop for the kernels of column_sums.h: a thread takes one column of a few rows.
#pragma once

#include "kernels/backend/cuda/launch.cuh"
#include "kernels/elementwise/column_sums.h"

namespace holdfast::kernels {

constexpr int kColumnThreads = 128;

template <ColumnWise Kernel>
__global__ void sum_parts_of_columns(Kernel kernel, float* partial) {
  const ColumnSums& sums = kernel.sums;
  const int column = blockIdx.y * kColumnThreads + threadIdx.x;
  if (column >= sums.columns) return;
  const int64_t first = int64_t{blockIdx.x} * kRowsPerThread;
  ColumnTerms<float> total{};
  for (int64_t row = first; row < first + kRowsPerThread && row < sums.rows; ++row) {
    const ColumnTerms<float> terms = kernel.template terms<OneLane>(row, column);
    total = {total.weight + terms.weight, total.bias + terms.bias};
  }
  sums.of_part(partial, blockIdx.x)[column] = total.weight;
  sums.of_part(partial, blockIdx.x)[sums.columns + column] = total.bias;
}

template <ColumnWise Kernel>
__global__ void add_up_columns(Kernel kernel, float* partial, int parts) {
  const int column = blockIdx.x * kColumnThreads + threadIdx.x;
  if (column < kernel.sums.columns) kernel.sums.add_up(partial, parts, column);
}

template <ColumnWise Kernel>
void run(Cuda& cuda, const Kernel& kernel) {
  const int parts = ceil_div(kernel.sums.rows, kRowsPerThread), blocks = ceil_div(kernel.sums.columns, kColumnThreads);
  auto* partial = reinterpret_cast<float*>(cuda.workspace);
  launch(cuda, sum_parts_of_columns<Kernel>, dim3(parts, blocks), kColumnThreads, kernel, partial);
  launch(cuda, add_up_columns<Kernel>, blocks, kColumnThreads, kernel, partial, parts);
}

}  // namespace holdfast::kernels

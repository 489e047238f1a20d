// c[m, n] = a[m, k] b[k, n] in fp32, row-major. A transposed operand is stored as [k, m] or [n, k].
#pragma once

#include "kernels/base/kernel.h"

namespace holdfast::kernels {

struct Matmul {
  int m, n, k;
  bool a_transposed, b_transposed;
  const float *a, *b;
  float* c;

  bool operator==(const Matmul&) const = default;
};

size_t prepare(Cpu& cpu, const Matmul& matmul);
size_t prepare(Cuda& cuda, const Matmul& matmul);
void run(Cpu& cpu, const Matmul& matmul);
void run(Cuda& cuda, const Matmul& matmul);

}  // namespace holdfast::kernels

// Nothing but multiply-adds in fp32, from registers. For bf16 on a GPU, a large product by cuBLAS instead: each
// generation of tensor cores reaches its peak with other instructions.
#pragma once

#include "kernels/base/kernel.h"

namespace holdfast::kernels {

struct PeakArithmetic {
  DType dtype;
  int rounds;
  float* flops;  // how many it did

  bool operator==(const PeakArithmetic&) const = default;
};

size_t prepare(Cuda& cuda, const PeakArithmetic& kernel);
void run(Cpu& cpu, const PeakArithmetic& kernel);
void run(Cuda& cuda, const PeakArithmetic& kernel);

}  // namespace holdfast::kernels

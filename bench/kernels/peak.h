// Nothing but multiply-adds, from registers: on the tensor cores for bf16 on a GPU, and otherwise in fp32.
#pragma once

#include "kernels/base/kernel.h"

namespace holdfast::kernels {

struct PeakArithmetic {
  DType dtype;
  int rounds;
  float* flops;  // how many it did

  bool operator==(const PeakArithmetic&) const = default;
};

void run(Cpu& cpu, const PeakArithmetic& kernel);
void run(Cuda& cuda, const PeakArithmetic& kernel);

}  // namespace holdfast::kernels

// Convolution of any shape as a matrix product, a cache-sized block of output pixels at a time.
#pragma once

#include "kernels/convolution.h"

namespace holdfast::kernels {

size_t direct_workspace_bytes(const Cpu& cpu, const ConvolutionTask& task);
void run_direct(Cpu& cpu, const Convolution& convolution);

}  // namespace holdfast::kernels

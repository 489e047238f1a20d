// 3x3 convolutions and both their gradients in a quarter of the multiplications, or in 9/16 with stride 2.
#pragma once

#include "kernels/conv/convolution.h"

namespace holdfast::kernels {

// Whether it can do this shape, and faster than a direct convolution would.
bool suits_winograd(const ConvolutionShape& shape);
size_t winograd_workspace_bytes(const Cpu& cpu, const ConvolutionTask& task);
void run_winograd(Cpu& cpu, const Convolution& convolution);

}  // namespace holdfast::kernels

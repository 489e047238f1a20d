// Convolutions whose output is at most 2x2, where most taps fall on padding: the last stages, for small images.
#pragma once

#include "kernels/conv/convolution.h"

namespace holdfast::kernels {

bool is_small_map(const ConvolutionShape& shape);
size_t small_map_workspace_bytes(const Cpu& cpu, const ConvolutionTask& task);
void run_small_map(Cpu& cpu, const Convolution& convolution);

}  // namespace holdfast::kernels

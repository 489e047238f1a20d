// Convolution of any shape as a matrix product, a cache-sized block of output pixels at a time.
#pragma once

#include "kernels/conv/convolution.h"

namespace holdfast::kernels {

// Whether re-laying the filters, as every other algorithm does, would take longer than using them: one image's last
// stages.
bool has_few_pixels(const ConvolutionTask& task);
size_t direct_workspace_bytes(const Cpu& cpu, const ConvolutionTask& task);
void run_direct(Cpu& cpu, const Convolution& convolution);

}  // namespace holdfast::kernels

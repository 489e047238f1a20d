// A convolution with its BatchNorm folded into it, for prediction. No gradient flows.
#pragma once

#include "engine/core/step.h"
#include "kernels/conv/convolution_folded.h"

namespace holdfast {

struct FoldedLayer {
  Tensor filters;  // flat, in filter_layout() and of filter_dtype()
  Tensor bias;
  int kernel, stride;
};

// For maps of this dtype. The number of filters must be a multiple of its strip, as of the device's channel_multiple.
kernels::FilterLayout filter_layout(const DeviceInfo& device, DType dtype, int channels, int kernel);

enum class Activation { none, relu };
// activation(convolution(x) + bias + skip), where skip may be absent.
Tensor folded_convolution(const Tensor& x, const FoldedLayer& layer, Activation activation, const Tensor& skip = {});

}  // namespace holdfast

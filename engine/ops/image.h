// The ops of a convolutional network, on NHWC maps in fp32 or bf16 whose channels are a multiple of
// DeviceInfo::channel_multiple.
#pragma once

#include "engine/core/step.h"
#include "kernels/norm/batch_norm.h"

namespace holdfast {

// The dtype in which convolution() takes its filters, for maps of the given one.
DType filter_dtype(const DeviceInfo& device, DType map_dtype);
// filters[out, k, k, in], with k odd; padding k / 2.
Tensor convolution(const Tensor& x, const Tensor& filters, int stride);

// Apart from gradients: a frozen network may still normalise with each batch's statistics.
enum class Statistics { batch, running };

// A map, and the BatchNorm that it goes through. `running` is [2, channels]: means, then variances.
struct Normalized {
  Tensor x, weight, bias, running;
};

// relu(bn(main) + skip), where skip is absent, a plain map (only its x is set) or a map with its own BatchNorm.
// With batch statistics, each of `groups` is normalised alone and updates the running statistics, in order.
Tensor batch_norm_relu(Statistics statistics, const kernels::Groups& groups, const Normalized& main,
                       const Normalized& skip = {});

// 3x3, stride 2, padding 1.
Tensor max_pool(const Tensor& x);
// The mean over all positions, as fp32 [rows, channels].
Tensor mean_pool(const Tensor& x);

}  // namespace holdfast

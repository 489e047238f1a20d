#include "engine/ops/folded.h"

#include "engine/core/emit.h"
#include "engine/ops/image.h"
#include "engine/ops/math.h"
#include "kernels/base/error.h"

namespace holdfast {

kernels::FilterLayout filter_layout(const DeviceInfo& device, DType dtype, int channels, int kernel) {
  return {!device.is_gpu, dtype, channels, kernel};
}

Tensor folded_convolution(const Tensor& x, const FoldedLayer& layer, Activation activation, const Tensor& skip) {
  constexpr const char* kOp = "folded_convolution";
  Step& step = x.step();
  x.require_rank(kOp, 4);
  const auto extent = [&](int axis) { return static_cast<int>(x.shape()[axis]); };
  const auto filters = static_cast<int>(layer.bias.size());
  const kernels::ConvolutionShape shape{extent(0), extent(1),    extent(2),    extent(3),
                                        filters,   layer.kernel, layer.stride, x.dtype()};
  const kernels::FilterLayout layout = filter_layout(step.device(), x.dtype(), shape.in_channels, shape.kernel);
  if (const int multiple = std::max(layout.strip, step.device().channel_multiple); filters % multiple != 0) {
    fail(ErrorKind::internal, "{} needs a multiple of {} filters on this device, not {}", kOp, multiple, filters);
  }
  layer.filters.require_shape(kOp, {layout.at(filters)});
  layer.filters.require_dtype(kOp, filter_dtype(step.device(), x.dtype()));

  const Tensor y = step.temporary({shape.batch, shape.out_height(), shape.out_width(), filters}, x.dtype());
  if (skip.exists()) skip.require_shape(kOp, y.shape());
  skip.require_dtype(kOp, y.dtype());
  // In strict fp32, cuDNN's good engines do not fuse.
  const bool fuses = step.settings().fused_prediction && (x.dtype() == DType::bf16 || step.device().uses_tf32);
  const Tensor fused_bias = fuses ? cast(layer.bias, x.dtype()) : Tensor();
  emit(step, kernels::FoldedConvolution{shape, activation == Activation::relu, x.in(), layer.filters.in(),
                                        layer.bias.in(), skip.in(), y.out(), fused_bias.in()});
  return y;
}

}  // namespace holdfast

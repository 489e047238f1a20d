// A convolution whose filters never change and have had their BatchNorm folded into them:
//
//   y = convolution(x, w) + bias + skip        and then, if it rectifies, relu(y)
//
// On the CPU in fp32 that is one pass, over filters that were laid out for it once. On a GPU it is one call of cuDNN,
// given `fused_bias` and an engine for it. Elsewhere it is a Convolution, and a second pass over y.
#pragma once

#include "kernels/conv/convolution.h"
#include "kernels/norm/batch_norm.h"

namespace holdfast::kernels {

// Filters as [filter / strip, channel / chunk, tap, channel % chunk, filter % strip]. On the CPU in fp32 a strip is
// read from end to end, a chunk at a time. Elsewhere this is [filter, tap, channel], as Convolution takes them.
struct FilterLayout {
  static constexpr int kCpuStrip = 16, kCpuChunk = 16;

  int strip, chunk;
  int64_t tap_stride, chunk_stride, strip_stride;

  FilterLayout(bool on_cpu, DType dtype, int channels, int kernel)
      : strip(on_cpu && dtype == DType::f32 ? kCpuStrip : 1),
        chunk(strip > 1 && channels > kCpuChunk ? kCpuChunk : channels),
        tap_stride(int64_t{chunk} * strip),
        chunk_stride(tap_stride * kernel * kernel),
        strip_stride(chunk_stride * ceil_div(channels, chunk)) {}
  int64_t at(int64_t filter, int64_t tap = 0, int64_t channel = 0) const {
    return filter / strip * strip_stride + channel / chunk * chunk_stride + tap * tap_stride + channel % chunk * strip +
           filter % strip;
  }
};

struct FoldedConvolution {
  ConvolutionShape shape;
  bool rectifies;
  const void *x, *w;
  const float* bias;
  const void* skip;  // may be null
  void* y;
  const void* fused_bias;  // the bias in y's dtype, as cuDNN wants it; may be null

  Convolution convolution() const { return {{shape, ConvolutionPass::forward}, x, w, nullptr, y}; }
  bool operator==(const FoldedConvolution&) const = default;
};

inline std::string name_of(const FoldedConvolution& kernel) { return "Folded" + name_of(kernel.convolution()); }
inline int launches(const FoldedConvolution& kernel) { return kernel.fused_bias != nullptr ? 1 : 2; }

size_t prepare(Cpu& cpu, const FoldedConvolution& kernel);
size_t prepare(Cuda& cuda, const FoldedConvolution& kernel);
void run(Cpu& cpu, const FoldedConvolution& kernel);
void run(Cuda& cuda, const FoldedConvolution& kernel);

}  // namespace holdfast::kernels

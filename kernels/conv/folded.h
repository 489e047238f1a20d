// The CPU's two algorithms for a FoldedConvolution in fp32. Both read the filters where they lie.
#pragma once

#include "kernels/conv/convolution_folded.h"

namespace holdfast::kernels {

constexpr int kStrip = FilterLayout::kCpuStrip, kChunk = FilterLayout::kCpuChunk;

struct FoldedFilters {
  const float* values;
  FilterLayout layout;

  explicit FoldedFilters(const FoldedConvolution& kernel)
      : values(static_cast<const float*>(kernel.w)),
        layout(/*on_cpu=*/true, DType::f32, kernel.shape.in_channels, kernel.shape.kernel) {}
  const float* at(int64_t filter, int64_t tap = 0, int64_t channel = 0) const {
    FilterLayout known = layout;  // so that it divides by constants; a smaller chunk is the only one
    known.strip = kStrip;
    known.chunk = kChunk;
    return values + known.at(filter, tap, channel);
  }
};

// From a vector of sums to y. `at` is its place in y, and `channel` that of its first lane.
template <class S, class T = float>
void finish(const FoldedConvolution& kernel, int64_t at, int64_t channel, typename S::Floats sum) {
  sum += S::load(kernel.bias + channel);
  if (kernel.skip != nullptr) sum += S::load(static_cast<const T*>(kernel.skip) + at);
  S::store(static_cast<T*>(kernel.y) + at, kernel.rectifies ? relu(sum) : sum);
}

size_t folded_direct_workspace_bytes(const ConvolutionShape& shape);
void run_folded_direct(Cpu& cpu, const FoldedConvolution& kernel);

bool suits_folded_winograd(const ConvolutionShape& shape);
size_t folded_winograd_workspace_bytes(const Cpu& cpu, const ConvolutionShape& shape);
void run_folded_winograd(Cpu& cpu, const FoldedConvolution& kernel);

}  // namespace holdfast::kernels

// Cross-correlation with a square filter, padding kernel / 2 and no bias, and its two gradients:
//
//   y[n, i, j, k] = sum over r, s, c of x[n, i stride + r - pad, j stride + s - pad, c] w[k, r, s, c]
//
// x and y have the shape's dtype. So has w on the GPU, where cuDNN cannot mix types; on the CPU w is always fp32.
#pragma once

#include <compare>
#include <string>

#include "kernels/base/kernel.h"

namespace holdfast::kernels {

struct ConvolutionShape {
  int batch, height, width, in_channels, out_channels, kernel, stride;
  DType dtype;

  HF_HD int pad() const { return kernel / 2; }
  HF_HD int out_height() const { return (height + 2 * pad() - kernel) / stride + 1; }
  HF_HD int out_width() const { return (width + 2 * pad() - kernel) / stride + 1; }
  HF_HD int patch_size() const { return kernel * kernel * in_channels; }
  HF_HD int64_t out_pixels() const { return int64_t{batch} * out_height() * out_width(); }
  HF_HD int64_t x_size() const { return int64_t{batch} * height * width * in_channels; }
  HF_HD int64_t w_size() const { return int64_t{out_channels} * patch_size(); }
  HF_HD int64_t y_size() const { return out_pixels() * out_channels; }
  auto operator<=>(const ConvolutionShape&) const = default;  // NOLINT(modernize-use-nullptr): it misreads <=>
};

enum class ConvolutionPass { forward, data_gradient, weight_gradient };

struct ConvolutionTask {
  ConvolutionShape shape;
  ConvolutionPass pass;

  HF_HD int64_t result_size() const {
    if (pass == ConvolutionPass::forward) return shape.y_size();
    return pass == ConvolutionPass::data_gradient ? shape.x_size() : shape.w_size();
  }
  auto operator<=>(const ConvolutionTask&) const = default;  // NOLINT(modernize-use-nullptr): it misreads <=>
};

// "forward-bf16-96x32x32x64-to-128-k3-s2": for messages, and as a file name.
std::string name_of(const ConvolutionTask& task);

struct ConvolutionOperands {
  void *x, *w, *y;
};

// Two of x, w and y are given, each standing for itself or its gradient. `result` takes the place of the third. On a
// GPU the third may be given too, as the same memory as `result`, which is then added to.
struct Convolution {
  ConvolutionTask task;
  const void *x, *w, *y;
  void* result;

  // As the libraries want them: by role, and none const.
  ConvolutionOperands operands() const {
    const auto or_result = [this](const void* given) { return given != nullptr ? const_cast<void*>(given) : result; };
    return {or_result(x), or_result(w), or_result(y)};
  }
  bool operator==(const Convolution&) const = default;
};

inline std::string name_of(const Convolution& convolution) { return "Convolution " + name_of(convolution.task); }
inline bool in_background(const Convolution& convolution) {
  return convolution.task.pass == ConvolutionPass::weight_gradient;
}

size_t prepare(Cpu& cpu, const Convolution& convolution);
size_t prepare(Cuda& cuda, const Convolution& convolution);
void run(Cpu& cpu, const Convolution& convolution);
void run(Cuda& cuda, const Convolution& convolution);

}  // namespace holdfast::kernels

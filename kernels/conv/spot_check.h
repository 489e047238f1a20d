// The two kernels with which the autotuner makes sure that a cuDNN plan computes what we mean by a convolution.
#pragma once

#include "kernels/base/philox.h"
#include "kernels/conv/cudnn_task.h"

namespace holdfast::kernels {

// Uniform in [-bound, bound).
struct FillRandom {
  int64_t count;
  uint64_t key;
  float bound;
  DType dtype;
  void* values;

  HF_HD int64_t items() const { return count; }
  HF_HD void operator()(int64_t i) const {
    store_float(values, dtype, i, bound * (2 * unit_float(philox(key, {{static_cast<uint32_t>(i)}}).word[0]) - 1));
  }
};

// Reads `samples` elements of a convolution's result, its first and last among them. With `from_definition`
// it works those elements out from the inputs instead.
struct SpotCheck {
  Convolution convolution;
  const void *addend, *bias;  // of the result's shape, and one for each channel; either may be null
  bool rectifies;
  int samples;
  bool from_definition;
  float* values;

  HF_HD int64_t items() const { return samples; }
  HF_HD int64_t item_size() const { return terms_per_sum(convolution.task); }

  template <class ThreadGroup>
  HF_HD void operator()(ThreadGroup group, int64_t sample) const {
    const ConvolutionShape& shape = convolution.task.shape;
    const int64_t size = convolution.task.result_size();
    const int64_t index =
        sample < 2 ? sample * (size - 1) : philox(0, {{static_cast<uint32_t>(sample)}}).word[0] % size;
    float value = 0;
    if (from_definition) {
      for (int64_t i = group.lane; i < item_size(); i += group.size) value += term(index, i);
      value = group.sum(value);
      if (addend != nullptr) value += load_float(addend, shape.dtype, index);
      if (bias != nullptr) value += load_float(bias, shape.dtype, index % shape.out_channels);
      if (rectifies && value < 0) value = 0;
    } else {
      value = load_float(convolution.result, shape.dtype, index);
    }
    if (group.lane == 0) values[sample] = value;
  }

  // The i-th product in the sum for result[index].
  HF_HD float term(int64_t index, int64_t i) const {
    const ConvolutionShape& shape = convolution.task.shape;
    const auto next = [](int64_t& rest, int extent) {
      const int digit = rest % extent;
      rest /= extent;
      return digit;
    };
    int64_t n = 0, k = 0;
    int c = 0, r = 0, s = 0, out_row = 0, out_column = 0;
    if (convolution.task.pass == ConvolutionPass::forward) {
      k = next(index, shape.out_channels), out_column = next(index, shape.out_width());
      out_row = next(index, shape.out_height()), n = index;
      c = next(i, shape.in_channels), s = next(i, shape.kernel), r = i;
    } else if (convolution.task.pass == ConvolutionPass::weight_gradient) {
      c = next(index, shape.in_channels), s = next(index, shape.kernel), r = next(index, shape.kernel), k = index;
      out_column = next(i, shape.out_width()), out_row = next(i, shape.out_height()), n = i;
    } else {
      k = next(i, shape.out_channels), s = next(i, shape.kernel), r = i;
      c = next(index, shape.in_channels), out_column = next(index, shape.width) + shape.pad() - s;
      out_row = next(index, shape.height) + shape.pad() - r, n = index;
      if (out_row < 0 || out_column < 0 || out_row % shape.stride != 0 || out_column % shape.stride != 0) return 0;
      out_row /= shape.stride, out_column /= shape.stride;
      if (out_row >= shape.out_height() || out_column >= shape.out_width()) return 0;
    }
    const int row = out_row * shape.stride + r - shape.pad(), column = out_column * shape.stride + s - shape.pad();
    if (row < 0 || row >= shape.height || column < 0 || column >= shape.width) return 0;
    const auto factor = [&](const void* given, int64_t at) { return given ? load_float(given, shape.dtype, at) : 1; };
    return factor(convolution.x, ((n * shape.height + row) * shape.width + column) * shape.in_channels + c) *
           factor(convolution.w, ((k * shape.kernel + r) * shape.kernel + s) * shape.in_channels + c) *
           factor(convolution.y,
                  ((n * shape.out_height() + out_row) * shape.out_width() + out_column) * shape.out_channels + k);
  }
};

}  // namespace holdfast::kernels

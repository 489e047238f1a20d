// LayerNorm (Ba et al., 2016) of each row of an fp32 matrix:
//
//   u = (x - mean) / sqrt(variance + epsilon)        y = u weight + bias
//
// The threads that share a row are a `RowGroup`: each starts at column `first` and goes on by `step`, in lanes of S.
// The width is a multiple of ColumnSums::kColumnMultiple.
#pragma once

#include <cmath>

#include "kernels/elementwise/column_sums.h"

namespace holdfast::kernels {

struct LayerNorm {
  int rows, width;
  float epsilon;
  DType dtype;  // of y
  const float *x, *weight, *bias;
  void* y;
  float* moments;  // [rows, 2]: the mean, and 1 / sqrt(variance + epsilon)

  template <class S, class RowGroup>
  HF_HD void run_row(RowGroup group, int64_t row) const {
    const float* own = x + row * width;
    typename S::Floats sum{}, squares{};
    for (int c = group.first; c < width; c += group.step) sum += S::load(own + c);
    const float mean = group.sum(sum) / width;
    for (int c = group.first; c < width; c += group.step) {
      const auto centred = S::load(own + c) - mean;
      squares += centred * centred;
    }
    const float inverse = 1 / sqrtf(group.sum(squares) / width + epsilon);
    for (int c = group.first; c < width; c += group.step)
      store_lanes<S>(y, dtype, row * width + c,
                     (S::load(own + c) - mean) * inverse * S::load(weight + c) + S::load(bias + c));
    if (group.first == 0) moments[2 * row] = mean, moments[2 * row + 1] = inverse;
  }
  bool operator==(const LayerNorm&) const = default;
};

// What both backward kernels read.
struct NormalizedRows {
  int width;
  DType dtype;  // of dy
  const float *x, *moments;
  const void* dy;

  template <class S>
  HF_HD typename S::Floats u_at(int64_t row, int column) const {
    return (S::load(x + row * width + column) - moments[2 * row]) * moments[2 * row + 1];
  }
  template <class S>
  HF_HD typename S::Floats dy_at(int64_t row, int column) const {
    return load_lanes<S>(dy, dtype, row * width + column);
  }
  bool operator==(const NormalizedRows&) const = default;
};

// With du = dy weight:  dx = (du - mean(du) - u mean(du u)) / sqrt(variance + epsilon).
struct LayerNormBackward {
  int rows;
  NormalizedRows in;
  const float* weight;
  float* dx;

  template <class S, class RowGroup>
  HF_HD void run_row(RowGroup group, int64_t row) const {
    typename S::Floats sum{}, along{};
    for (int c = group.first; c < in.width; c += group.step) {
      const auto du = in.dy_at<S>(row, c) * S::load(weight + c);
      sum += du;
      along += du * in.u_at<S>(row, c);
    }
    const float mean = group.sum(sum) / in.width, mean_along = group.sum(along) / in.width;
    for (int c = group.first; c < in.width; c += group.step) {
      const auto du = in.dy_at<S>(row, c) * S::load(weight + c);
      S::store(dx + row * in.width + c, (du - mean - in.u_at<S>(row, c) * mean_along) * in.moments[2 * row + 1]);
    }
  }
  bool operator==(const LayerNormBackward&) const = default;
};

// dweight = the sum of dy u over the rows, and dbias that of dy.
struct LayerNormParameters {
  ColumnSums sums;
  NormalizedRows in;

  template <class S>
  HF_HD ColumnTerms<typename S::Floats> terms(int64_t row, int column) const {
    const auto dy = in.dy_at<S>(row, column);
    return {dy * in.u_at<S>(row, column), dy};
  }
  bool operator==(const LayerNormParameters&) const = default;
};

void run(Cpu& cpu, const LayerNorm& kernel);
void run(Cpu& cpu, const LayerNormBackward& kernel);
void run(Cuda& cuda, const LayerNorm& kernel);
void run(Cuda& cuda, const LayerNormBackward& kernel);

}  // namespace holdfast::kernels

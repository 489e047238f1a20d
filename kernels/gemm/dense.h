// A product of row-major matrices, summed in fp32, and what a linear layer does with it on its way to memory:
//
//   z[m, n] = a[m, k] b[k, n] + bias[n]        c = gelu(z)   or   c = z scale[n] + residual[m, n]
//
// Each part of that epilogue is optional. A transposed operand is stored as [k, m] or [n, k]. In bf16, k is even unless
// it counts the stored rows of both.
#pragma once

#include "kernels/elementwise/column_sums.h"
#include "kernels/elementwise/gelu.h"

namespace holdfast::kernels {

struct Dense {
  int m, n, k;
  bool a_transposed, b_transposed;
  const void *a, *b;
  void* c;
  DType dtype = DType::f32, c_dtype = DType::f32;  // the first is that of a, b and z
  bool b_packed = false;                           // by pack_weight(), which only the CPU needs
  bool sums_short_runs = false;                    // on the CPU: a little slower, and it rounds less
  bool applies_gelu = false;
  const float *bias = nullptr, *scale = nullptr, *residual = nullptr;
  void* z = nullptr;  // for the backward pass

  bool has_epilogue() const { return applies_gelu || bias || scale || residual || z; }
  template <class S>
  HF_HD void finish(int64_t row, int64_t column, typename S::Floats value) const {
    const int64_t at = row * n + column;
    if (bias != nullptr) value += S::load(bias + column);
    if (z != nullptr) store_lanes<S>(z, dtype, at, value);
    if (applies_gelu) value = gelu(value);
    if (scale != nullptr) value *= S::load(scale + column);
    if (residual != nullptr) value += S::load(residual + at);
    store_lanes<S>(c, c_dtype, at, value);
  }
  bool operator==(const Dense&) const = default;
};

inline int launches(const Dense& dense) { return dense.has_epilogue() ? 2 : 1; }

size_t prepare(Cpu& cpu, const Dense& dense);
size_t prepare(Cuda& cuda, const Dense& dense);
void run(Cpu& cpu, const Dense& dense);
void run(Cuda& cuda, const Dense& dense);

// For weights that never change: lays weight[n, k] out as b for a CPU of that channel_multiple(), in as much memory.
constexpr int kPackedMultiple = 64;  // of n
void pack_weight(int channel_multiple, const void* weight, DType dtype, int64_t n, int64_t k, void* packed);

// Whether the CPU multiplies bf16 faster than fp32: AMD's instruction doubles the rate, and Intel's does not.
bool cpu_gains_from_bf16();

// From dc + dc_extra, which is also the residual's gradient, to those of z, the scale and the bias.
struct EpilogueBackward {
  ColumnSums sums;
  DType dtype, c_dtype;
  bool applies_gelu;
  const void *dc, *dc_extra;  // dc_extra may be null
  const void* z;              // needed with GELU or a scale
  const float* scale;
  void* dz;          // may be null
  float* dresidual;  // may be null

  template <class S>
  HF_HD ColumnTerms<typename S::Floats> terms(int64_t row, int column) const {
    const int64_t at = row * sums.columns + column;
    typename S::Floats gradient = load_lanes<S>(dc, c_dtype, at), dscale{};
    if (dc_extra != nullptr) gradient += load_lanes<S>(dc_extra, c_dtype, at);
    if (dresidual != nullptr) S::store(dresidual + at, gradient);
    if (scale != nullptr) {
      dscale = gradient * load_lanes<S>(z, dtype, at);
      gradient *= S::load(scale + column);
    }
    if (applies_gelu) gradient *= gelu_slope(load_lanes<S>(z, dtype, at));
    if (dz != nullptr) store_lanes<S>(dz, dtype, at, gradient);
    return {dscale, gradient};
  }
  bool operator==(const EpilogueBackward&) const = default;
};

}  // namespace holdfast::kernels

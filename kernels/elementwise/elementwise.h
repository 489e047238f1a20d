// The unfused kernels from which the plain ops are made. A new method can be written with these alone.
#pragma once

#include <cmath>

#include "kernels/base/kernel.h"

namespace holdfast::kernels {

// out[i] = constant + the sum of weight x values[i - range.begin] over the terms whose range holds i.
// This one kernel fills, scales, adds, concatenates and gathers gradients.
struct WeightedSum {
  static constexpr int kMaxTerms = 8;
  struct Term {
    const void* values;
    Range range;
    float weight;
    DType dtype;
    bool operator==(const Term&) const = default;
  };

  int64_t count;
  float constant;
  DType dtype;
  void* out;
  Term terms[kMaxTerms];  // the unused ones have empty ranges

  HF_HD int64_t items() const { return count; }
  HF_HD void operator()(int64_t i) const {
    float sum = constant;
    HF_UNROLL for (const Term& term : terms) {
      if (i < term.range.end && i >= term.range.begin) {
        sum += term.weight * load_float(term.values, term.dtype, i - term.range.begin);
      }
    }
    store_float(out, dtype, i, sum);
  }
  bool operator==(const WeightedSum&) const = default;
};

// y = function(x).
struct Unary {
  enum class Function { relu, is_positive, exp, log, sqrt };

  Function function;
  int64_t count;
  const float* x;
  float* y;

  HF_HD int64_t items() const { return count; }
  HF_HD void operator()(int64_t i) const {
    switch (function) {
      case Function::relu:
        y[i] = x[i] < 0 ? 0 : x[i];
        break;
      case Function::is_positive:
        y[i] = x[i] > 0 ? 1 : 0;
        break;
      case Function::exp:
        y[i] = expf(x[i]);
        break;
      case Function::log:
        y[i] = logf(x[i]);
        break;
      case Function::sqrt:
        y[i] = sqrtf(x[i]);
        break;
    }
  }
  bool operator==(const Unary&) const = default;
};

// A matrix operand; a stride of 0 repeats it along that axis.
struct Strided {
  const float* values;
  int64_t row_stride, column_stride;

  HF_HD float at(int64_t row, int64_t column) const { return values[row * row_stride + column * column_stride]; }
  bool operator==(const Strided&) const = default;
};

// out[r, c] = a[r, c] (+ - * /) b[r, c].
struct Binary {
  enum class Function { add, subtract, multiply, divide };

  Function function;
  int64_t rows, columns;
  Strided a, b;
  float* out;

  HF_HD int64_t items() const { return rows * columns; }
  HF_HD void operator()(int64_t i) const {
    const float left = a.at(i / columns, i % columns), right = b.at(i / columns, i % columns);
    out[i] = function == Function::add        ? left + right
             : function == Function::subtract ? left - right
             : function == Function::multiply ? left * right
                                              : left / right;
  }
  bool operator==(const Binary&) const = default;
};

// out[r] = the sum or maximum over c of x[r, c].
struct Reduce {
  enum class Function { sum, max };

  Function function;
  int64_t rows, columns;
  Strided x;
  float* out;

  HF_HD int64_t items() const { return rows; }
  HF_HD int64_t item_size() const { return columns; }
  template <class ThreadGroup>
  HF_HD void operator()(ThreadGroup group, int64_t row) const {
    double sum = 0;  // a row may be a whole network's parameters
    float max = -INFINITY;
    for (int64_t column = group.lane; column < columns; column += group.size) {
      sum += x.at(row, column);
      max = fmaxf(max, x.at(row, column));
    }
    const float result = function == Function::sum ? group.sum(static_cast<float>(sum)) : group.max(max);
    if (group.lane == 0) out[row] = result;
  }
  bool operator==(const Reduce&) const = default;
};

// out[r, c] = 1 where c = indices[r], else 0.
struct OneHot {
  int64_t rows, columns;
  const int32_t* indices;
  float* out;

  HF_HD int64_t items() const { return rows * columns; }
  HF_HD void operator()(int64_t i) const { out[i] = indices[i / columns] == i % columns ? 1 : 0; }
  bool operator==(const OneHot&) const = default;
};

// to[to_rows[i]] = from[from_rows[i]]: a gather, a scatter or both. A null list means i itself, and a destination
// of -1 is skipped. No two destinations may be equal.
struct CopyRows {
  int64_t count, row_bytes;
  const void* from;
  const int32_t* from_rows;
  void* to;
  const int32_t* to_rows;

  HF_HD int64_t items() const { return count; }
  HF_HD int64_t item_size() const { return row_bytes / 16; }
  template <class ThreadGroup>
  HF_HD void operator()(ThreadGroup group, int64_t i) const {
    const int64_t from_row = from_rows != nullptr ? from_rows[i] : i, to_row = to_rows != nullptr ? to_rows[i] : i;
    if (to_row < 0) return;
    const uint8_t* __restrict source = static_cast<const uint8_t*>(from) + from_row * row_bytes;
    uint8_t* __restrict destination = static_cast<uint8_t*>(to) + to_row * row_bytes;
    for (int64_t byte = group.lane; byte < row_bytes; byte += group.size) destination[byte] = source[byte];
  }
  bool operator==(const CopyRows&) const = default;
};

}  // namespace holdfast::kernels

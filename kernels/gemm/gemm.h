// The single-threaded matrix product under the CPU's matmul, attention and convolutions.
//
// Its operands are matrices of 4-byte words. A word is an fp32 value, or two bf16 values that are neighbours along the
// summed axis, which is how the processor's instruction for bf16 takes them. Both travel as `float`.
#pragma once

#include "kernels/backend/cpu/cpu.h"

namespace holdfast::kernels {

// Column counts are rounded up to this, which every instruction set's vectors divide.
constexpr int kColumnMultiple = 16;

// A row stride that is an odd number of cache lines, so that a column's elements do not evict each other.
constexpr int64_t spread_stride(int64_t columns) { return (ceil_div(columns, kColumnMultiple) | 1) * kColumnMultiple; }

struct MatrixView {
  const float* values;
  int64_t row_stride, column_stride = 1;

  MatrixView from(int64_t row, int64_t column) const {
    return {values + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  MatrixView transposed() const { return {values, column_stride, row_stride}; }
};

constexpr int64_t values_per_word(DType dtype) { return sizeof(float) / size_of(dtype); }
constexpr int64_t words_for(int64_t values, DType dtype) { return ceil_div(values, values_per_word(dtype)); }

// A matrix of fp32 or bf16 as it lies in memory, whose rows are the summed axis. One of the strides is 1.
struct StoredMatrix {
  const void* values;
  DType dtype;
  int64_t row_stride, column_stride;

  StoredMatrix from(int64_t row, int64_t column) const {
    const int64_t bytes = (row * row_stride + column * column_stride) * size_of(dtype);
    return {static_cast<const std::byte*>(values) + bytes, dtype, row_stride, column_stride};
  }
  bool has_words() const { return dtype == DType::f32 || row_stride == 1; }
  MatrixView words() const {
    return {static_cast<const float*>(values), row_stride, column_stride / values_per_word(dtype)};
  }
};

// The right-hand matrix, as vertical panels of kWidth columns. A row-major matrix is already one, but a packed one is
// read straight through.
struct Panels {
  static constexpr int kWidth = 64;

  float* values;
  int64_t row_stride, panel_stride;

  static Panels row_major(float* values, int64_t row_stride) { return {values, row_stride, kWidth}; }
  static Panels packed(float* values, int64_t rows, int64_t columns) {
    const int64_t width = columns < kWidth ? round_up(columns, kColumnMultiple) : kWidth;
    return {values, width, rows * width};
  }
  static int64_t packed_floats(int64_t rows, int64_t columns) {
    return packed(nullptr, rows, columns).panel_stride * ceil_div(columns, kWidth);
  }
  float* at(int64_t row, int64_t column) const {
    return values + column / kWidth * panel_stride + row * row_stride + column % kWidth;
  }
};

// Copies these columns of `from`, and zeros up to the next kColumnMultiple. columns.begin is such a multiple.
void pack_columns(InstructionSet instructions, MatrixView from, int64_t rows, Range columns, const Panels& to);
void pack_columns(InstructionSet instructions, StoredMatrix from, int64_t rows, Range columns, const Panels& to);
void pack_in_parallel(const Cpu& cpu, MatrixView from, int64_t rows, int64_t columns, const Panels& to);

// Memory that the caller will want after some products. They fetch it a few lines at a time, and so hide its latency
// behind their arithmetic.
class Prefetcher {
 public:
  // Spread over this many multiply-adds.
  explicit Prefetcher(int64_t work) : work_(work) {}

  void add(const void* begin, const void* end) {
    spans_[count_++] = {static_cast<const char*>(begin), static_cast<const char*>(end)};
    bytes_per_work_ += static_cast<float>(spans_[count_ - 1].end - spans_[count_ - 1].next) / work_;
  }
  void advance(int64_t work) {
    if (count_ == 0) return;
    Span& span = spans_[count_ - 1];
    const char* stop = span.next + std::min<int64_t>(span.end - span.next, bytes_per_work_ * work + 1);
    for (; span.next < stop; span.next += 64) __builtin_prefetch(span.next, 0, 2);
    if (span.next >= span.end) --count_;
  }

 private:
  struct Span {
    const char *next, *end;
  };

  float work_, bytes_per_work_ = 0;
  Span spans_[2];
  int count_ = 0;
};

// c[m, n] = a[m, k] b[k, n], or c += that. n is a whole number of vectors, k counts words, and c is fp32.
struct Gemm {
  int64_t m, n, k;
  MatrixView a;
  Panels b;
  float* c;
  int64_t c_row_stride;
  bool accumulate = false;
  Prefetcher* ahead = nullptr;
  DType dtype = DType::f32;
};

void multiply(InstructionSet instructions, const Gemm& gemm);

}  // namespace holdfast::kernels

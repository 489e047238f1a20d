// The losses state what happens to a row's elements, and a group walks the row: one thread's vectors on the CPU
// (cpu_team.h), some lanes of a warp on the GPU (cuda_team.cuh). `f` takes a value from each source.
//
//   group.sum(f, sources...)                  the sum of f over the row
//   group.max(row)
//   group.write_and_sum(out, f, sources...)   f gives a Written: its value goes to `out`, and its terms are summed
//   group.cache(slot, f, row)                  f of the row as a source, and its sum. The CPU stores it in one of two
//                                            slots; the GPU, where arithmetic is cheaper, computes it again
//   group.leads()                             true for one member
#pragma once

#include "kernels/base/kernel.h"
#include "kernels/loss/values.h"

namespace holdfast::kernels {

// A row of fp32 or bf16 values.
template <class Void>
struct RowAt {
  Void* values;
  DType dtype = DType::f32;
};
using Row = RowAt<const void>;
using OutputRow = RowAt<void>;

// The source whose value is the column's number.
struct ColumnNumbers {};

template <class V>
struct Written {
  V value, term;
};

template <class V>
HF_HD Written<V> written(V value, V term = V{}) {
  return {value, term};
}

template <class Source>
struct Cached {
  Source values;
  float sum;
};

// A loss's input and its gradient: both [rows, columns], of one dtype.
struct LogitsShape {
  static constexpr int64_t kMaxColumns = 1 << 24;  // column numbers are floats

  DType dtype;
  int rows;
  int64_t columns;

  HF_HD Row row(const void* matrix, int i) const { return {static_cast<const char*>(matrix) + offset(i), dtype}; }
  HF_HD OutputRow row(void* matrix, int i) const { return {static_cast<char*>(matrix) + offset(i), dtype}; }
  HF_HD int64_t offset(int i) const { return i * columns * static_cast<int64_t>(size_of(dtype)); }
  bool operator==(const LogitsShape&) const = default;
};

}  // namespace holdfast::kernels

#include "kernels/gemm/gemm.h"

#include <algorithm>

namespace holdfast::kernels {
namespace {

constexpr int64_t kBlockDepth = 256;  // so that b's panel and a's rows stay in L2

// kRows x kVectors accumulators, held in registers over the whole depth.
template <class S, int kRows, int kVectors>
void multiply_tile(const Gemm& block, int64_t row) {
  if (block.ahead != nullptr) block.ahead->advance(kRows * kVectors * S::kLanes * block.k);
  typename S::Floats sums[kRows][kVectors] = {};
  const MatrixView a = block.a.from(row, 0);
  const float* b = block.b.values;
  for (int64_t k = 0; k < block.k; ++k, b += block.b.row_stride) {
    typename S::Floats right[kVectors];
    HF_UNROLL for (int j = 0; j < kVectors; ++j) right[j] = S::load(b + j * S::kLanes);
    HF_UNROLL for (int i = 0; i < kRows; ++i) {
      const float left = a.values[i * a.row_stride + k * a.column_stride];
      HF_UNROLL for (int j = 0; j < kVectors; ++j) sums[i][j] += left * right[j];
    }
  }
  HF_UNROLL for (int i = 0; i < kRows; ++i) {
    HF_UNROLL for (int j = 0; j < kVectors; ++j) {
      float* c = block.c + (row + i) * block.c_row_stride + j * S::kLanes;
      S::store(c, block.accumulate ? S::load(c) + sums[i][j] : sums[i][j]);
    }
  }
}

template <class S, int kVectors>
void multiply_strip(const Gemm block) {
  constexpr int kRows = kVectors * 8 + kVectors < S::kRegisters ? 8 : 6;
  int64_t row = 0;
  for (; row + kRows <= block.m; row += kRows) multiply_tile<S, kRows, kVectors>(block, row);
  for (; row + 4 <= block.m; row += 4) multiply_tile<S, 4, kVectors>(block, row);
  for (; row + 2 <= block.m; row += 2) multiply_tile<S, 2, kVectors>(block, row);
  if (row < block.m) multiply_tile<S, 1, kVectors>(block, row);
}

}  // namespace

void multiply(InstructionSet instructions, const Gemm& gemm) {
  with_simd(instructions, [&]<class S>(S) {
    constexpr int kWidest = S::kRegisters / 8;
    for (int64_t k = 0; k < gemm.k; k += kBlockDepth) {
      Gemm block = gemm;
      block.k = std::min(kBlockDepth, gemm.k - k);
      block.a = gemm.a.from(0, k);
      block.accumulate = gemm.accumulate || k > 0;
      for (int64_t column = 0; column < gemm.n;) {
        block.b.values = gemm.b.at(k, column);
        block.c = gemm.c + column;
        const int64_t left = (gemm.n - column) / S::kLanes, vectors = left >= kWidest ? kWidest : left >= 2 ? 2 : 1;
        if (vectors == kWidest) {
          multiply_strip<S, kWidest>(block);
        } else if (kWidest > 2 && vectors == 2) {
          multiply_strip<S, 2>(block);
        } else {
          multiply_strip<S, 1>(block);
        }
        column += vectors * S::kLanes;
      }
    }
  });
}

void pack_columns(InstructionSet instructions, MatrixView from, int64_t rows, Range columns, const Panels& to) {
  with_simd(instructions, [&]<class S>(S) {
    for (int64_t column = columns.begin; column < round_up(columns.end, kColumnMultiple); column += S::kLanes) {
      const bool whole = column + S::kLanes <= columns.end;
      int64_t row = 0;
      if (whole && from.column_stride == 1) {
        for (; row < rows; ++row) S::store(to.at(row, column), S::load(from.from(row, column).values));
      } else if (whole && from.row_stride == 1) {
        for (; row + S::kLanes <= rows; row += S::kLanes) {
          typename S::Floats square[S::kLanes];
          HF_UNROLL for (int i = 0; i < S::kLanes; ++i) square[i] = S::load(from.from(row, column + i).values);
          S::transpose(square);
          HF_UNROLL for (int i = 0; i < S::kLanes; ++i) S::store(to.at(row + i, column), square[i]);
        }
      }
      for (; row < rows; ++row) {
        for (int64_t c = column; c < column + S::kLanes; ++c) {
          *to.at(row, c) = c < columns.end ? *from.from(row, c).values : 0;
        }
      }
    }
  });
}

void pack_in_parallel(const Cpu& cpu, MatrixView from, int64_t rows, int64_t columns, const Panels& to) {
  cpu.for_ranges(ceil_div(columns, kColumnMultiple), rows * kColumnMultiple, [&](auto /*simd*/, Range strips) {
    const Range own{strips.begin * kColumnMultiple, std::min(strips.end * kColumnMultiple, columns)};
    if (!own.empty()) pack_columns(cpu.instructions(), from, rows, own, to);
  });
}

}  // namespace holdfast::kernels

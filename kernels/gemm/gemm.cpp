#include "kernels/gemm/gemm.h"

#include <algorithm>

#include "kernels/loss/values.h"

namespace holdfast::kernels {
namespace {

constexpr int64_t kBlockDepth = 256;  // so that b's panel and a's rows stay in L2

// The ways to add one word of a times a vector of b's words to `sums`.
struct Fp32Words {
  template <class S, class Floats>
  static void multiply_add(Floats& sums, const float* left, const Floats& right) {
    sums += *left * right;
  }
};

struct WidenedPairs {
  template <class S, class Floats>
  static void multiply_add(Floats& sums, const float* left, const Floats& right) {
    const auto a = typename S::Words{} + reinterpret<uint32_t>(*left), b = bits_of(right);
    sums += reinterpret_cast<Floats>(a & 0xFFFF0000) * reinterpret_cast<Floats>(b & 0xFFFF0000);
    sums += reinterpret_cast<Floats>(a << 16) * reinterpret_cast<Floats>(b << 16);
  }
};

#ifdef __x86_64__
// The same sums in one instruction. As assembly, it needs no compilation target of its own.
struct Avx512Pairs {
  template <class S, class Floats>
  [[gnu::target("avx512f")]] static void multiply_add(Floats& sums, const float* left, const Floats& right) {
    const auto a = typename S::Words{} + reinterpret<uint32_t>(*left);
    Floats result = sums;
    asm("vdpbf16ps %2, %1, %0" : "+v"(result) : "v"(a), "v"(right));
    sums = result;
  }
};
#endif

// kRows x kVectors accumulators, held in registers over the whole depth.
template <class S, class Words, int kRows, int kVectors>
void multiply_tile(const Gemm& block, int64_t row) {
  if (block.ahead != nullptr) block.ahead->advance(kRows * kVectors * S::kLanes * block.k);
  typename S::Floats sums[kRows][kVectors] = {};
  const MatrixView a = block.a.from(row, 0);
  const float* b = block.b.values;
  for (int64_t k = 0; k < block.k; ++k, b += block.b.row_stride) {
    typename S::Floats right[kVectors];
    HF_UNROLL for (int j = 0; j < kVectors; ++j) right[j] = S::load(b + j * S::kLanes);
    HF_UNROLL for (int i = 0; i < kRows; ++i) {
      const float* left = a.values + (i * a.row_stride + k * a.column_stride);
      HF_UNROLL for (int j = 0; j < kVectors; ++j) Words::template multiply_add<S>(sums[i][j], left, right[j]);
    }
  }
  HF_UNROLL for (int i = 0; i < kRows; ++i) {
    HF_UNROLL for (int j = 0; j < kVectors; ++j) {
      float* c = block.c + (row + i) * block.c_row_stride + j * S::kLanes;
      S::store(c, block.accumulate ? S::load(c) + sums[i][j] : sums[i][j]);
    }
  }
}

template <class S, class Words, int kVectors>
void multiply_strip(const Gemm block) {
  constexpr int kRows = kVectors * 8 + kVectors < S::kRegisters ? 8 : 6;
  int64_t row = 0;
  for (; row + kRows <= block.m; row += kRows) multiply_tile<S, Words, kRows, kVectors>(block, row);
  if (row + 5 == block.m) return multiply_tile<S, Words, 5, kVectors>(block, row);  // 65 and 257 tokens end so
  for (; row + 4 <= block.m; row += 4) multiply_tile<S, Words, 4, kVectors>(block, row);
  for (; row + 2 <= block.m; row += 2) multiply_tile<S, Words, 2, kVectors>(block, row);
  if (row < block.m) multiply_tile<S, Words, 1, kVectors>(block, row);
}

template <class S, class Words>
void multiply_blocks(const Gemm& gemm) {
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
        multiply_strip<S, Words, kWidest>(block);
      } else if (kWidest > 2 && vectors == 2) {
        multiply_strip<S, Words, 2>(block);
      } else {
        multiply_strip<S, Words, 1>(block);
      }
      column += vectors * S::kLanes;
    }
  }
}

// Interleaves each two rows of bf16 into one of words. An odd row out is paired with zeros.
void pair_rows(InstructionSet instructions, StoredMatrix from, int64_t rows, Range columns, const Panels& to) {
  with_simd(instructions, [&]<class S>(S) {
    for (int64_t row = 0; row < rows; row += 2) {
      const Bf16* first = static_cast<const Bf16*>(from.values) + row * from.row_stride;
      const Bf16* second = row + 1 < rows ? first + from.row_stride : nullptr;
      int64_t column = columns.begin;
      for (; column + S::kLanes <= columns.end; column += S::kLanes) {
        auto pairs = bits_of(S::load(first + column)) >> 16;
        if (second != nullptr) pairs |= bits_of(S::load(second + column));
        S::store(to.at(row / 2, column), reinterpret_cast<typename S::Floats>(pairs));
      }
      for (; column < round_up(columns.end, kColumnMultiple); ++column) {
        const auto bits = [&](const Bf16* line) -> uint32_t {
          return line && column < columns.end ? line[column].bits : 0;
        };
        *to.at(row / 2, column) = reinterpret<float>(bits(first) | bits(second) << 16);
      }
    }
  });
}

}  // namespace

void multiply(InstructionSet instructions, const Gemm& gemm) {
  if (gemm.dtype == DType::f32)
    return with_simd(instructions, [&]<class S>(S) { multiply_blocks<S, Fp32Words>(gemm); });
#ifdef __x86_64__
  if (instructions == InstructionSet::avx512 && __builtin_cpu_supports("avx512bf16")) {
    return with_avx512([&]<class S>(S) { multiply_blocks<S, Avx512Pairs>(gemm); });
  }
#endif
  // Only tests ask for bf16 where the processor lacks it, so one instruction set serves.
  multiply_blocks<Simd<4, 16>, WidenedPairs>(gemm);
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

void pack_columns(InstructionSet instructions, StoredMatrix from, int64_t rows, Range columns, const Panels& to) {
  if (!from.has_words()) return pair_rows(instructions, from, rows, columns, to);
  pack_columns(instructions, from.words(), words_for(rows, from.dtype), columns, to);
}

void pack_in_parallel(const Cpu& cpu, MatrixView from, int64_t rows, int64_t columns, const Panels& to) {
  cpu.for_ranges(ceil_div(columns, kColumnMultiple), rows * kColumnMultiple, [&](auto /*simd*/, Range strips) {
    const Range own{strips.begin * kColumnMultiple, std::min(strips.end * kColumnMultiple, columns)};
    if (!own.empty()) pack_columns(cpu.instructions(), from, rows, own, to);
  });
}

}  // namespace holdfast::kernels

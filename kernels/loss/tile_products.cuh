// The two matrix products of the tiled pair losses, for a block of four warps that owns 64 rows, 16 to a warp, and
// meets 64 others at a time:
//
//   dots[own, others] = own rows x other rows^T          pulls[own, columns] += weights[own, others] x other rows
//
// The sums of the first lie in registers just as the second wants its left operand, so a tile need not touch memory.
//
// Rows are stored in fp16, times a power of two, which is exact for bf16. An fp32 value is split into a high and a low
// half, and a product becomes three, leaving out only low x low, which is under 2^-22. Tensor cores round their sums
// toward zero, so each run of at most 64 starts afresh and is added on outside them.
#pragma once

#include "kernels/backend/cuda/tensor_cores.cuh"

namespace holdfast::kernels {

constexpr int kTile = 64, kTileThreads = 128, kSquares = kTile / 16;

// A warp's 16 x 64 sums. A lane has 32 of them, numbered so that [e / 4][e % 4] is the e-th.
using Strip = float[2 * kSquares][4];
__device__ inline int strip_row(int lane, int element) { return lane / 4 + element % 4 / 2 * 8; }
__device__ inline int strip_column(int lane, int element) { return element / 4 * 8 + lane % 4 * 2 + element % 2; }

// One head's rows, padded with zeros to whole tiles and to a multiple of 16 columns.
struct HalfRows {
  HalfPair *high, *low;
  float* factors;  // u_i = factors[i] (high_i + low_i)
  int64_t columns;
  bool is_split;  // else there is no low
};

// 64 x 64 values in shared memory. The padding spreads a square's rows over all the banks.
struct alignas(16) StagedTile {
  static constexpr int kStride = kTile / 2 + 4;
  HalfPair high[kTile * kStride], low[kTile * kStride];

  // The whole block calls this, between barriers.
  __device__ void fill(const HalfRows& rows, int first_row, int64_t first_column) {
    struct alignas(16) [[gnu::may_alias]] Piece {
      HalfPair pairs[4];
    };
    const int pair = threadIdx.x % 8 * 4;
    if (first_column + 2 * pair >= rows.columns) return;
    HF_UNROLL for (int pass = 0; pass < kTile * 8 / kTileThreads; ++pass) {
      const int row = pass * kTileThreads / 8 + threadIdx.x / 8, to = row * kStride + pair;
      const int64_t from = ((first_row + row) * rows.columns + first_column) / 2 + pair;
      *reinterpret_cast<Piece*>(high + to) = *reinterpret_cast<const Piece*>(rows.high + from);
      if (rows.is_split) *reinterpret_cast<Piece*>(low + to) = *reinterpret_cast<const Piece*>(rows.low + from);
    }
  }

  // While it holds no tile, it has room for a strip from each thread.
  using Element [[gnu::may_alias]] = float;
  __device__ Element& strip(int element) {
    return reinterpret_cast<Element*>(this)[element * kTileThreads + threadIdx.x];
  }
  __device__ void put_strip(const Strip& values) {
    HF_UNROLL for (int e = 0; e < 32; ++e) strip(e) = values[e / 4][e % 4];
  }
  __device__ void take_strip(Strip& values) { HF_UNROLL for (int e = 0; e < 32; ++e) values[e / 4][e % 4] = strip(e); }
};

struct SplitSquare {
  Square high, low;

  template <bool kTransposed>
  __device__ static SplitSquare load(const StagedTile& tile, int row, int column, bool is_split) {
    const int corner = 16 * row * StagedTile::kStride + 8 * column;
    SplitSquare square{load_square<kTransposed>(tile.high + corner, StagedTile::kStride)};
    if (is_split) square.low = load_square<kTransposed>(tile.low + corner, StagedTile::kStride);
    return square;
  }
};

// The strip's square number `at` += the sum over k below `depth` of left[k] right(k)^T.
template <int kRun, class Right>
__device__ __forceinline__ void add_products(Strip& strip, int at, const SplitSquare (&left)[kRun], int64_t depth,
                                             bool is_split, const Right& right) {
  float sums[2][4] = {};
  HF_UNROLL for (int k = 0; k < kRun; ++k) {
    if (k >= depth) break;
    const SplitSquare other = right(k);
    HF_UNROLL for (int half = 0; half < 2; ++half) {
      if (is_split) {
        multiply_add(sums[half], left[k].low, other.high, half);
        multiply_add(sums[half], left[k].high, other.low, half);
      }
      multiply_add(sums[half], left[k].high, other.high, half);
    }
  }
  HF_UNROLL for (int e = 0; e < 8; ++e) strip[2 * at + e / 4][e % 4] += sums[e / 4][e % 4];
}

// Of the rows as they are stored, without their factors. The warp holds kRun squares of its own rows in registers.
template <int kRun = kSquares>
__device__ __forceinline__ void compute_dots(Strip& dots, StagedTile (&staged)[2], const HalfRows& rows, int own,
                                             int others) {
  const int warp = threadIdx.x / Warp::size;
  HF_UNROLL for (int e = 0; e < 32; ++e) dots[e / 4][e % 4] = 0;
  for (int64_t column = 0; column < rows.columns; column += kTile) {
    __syncthreads();
    staged[0].fill(rows, own, column);
    staged[1].fill(rows, others, column);
    __syncthreads();
    HF_NO_UNROLL for (int run = 0; run < kSquares; run += kRun) {
      const int64_t depth = (rows.columns - column) / 16 - run;
      SplitSquare left[kRun] = {};
      HF_UNROLL for (int k = 0; k < kRun; ++k) {
        if (k < depth) left[k] = SplitSquare::load<false>(staged[0], warp, run + k, rows.is_split);
      }
      HF_UNROLL for (int at = 0; at < kSquares; ++at) {
        add_products(dots, at, left, depth, rows.is_split,
                     [&](int k) { return SplitSquare::load<false>(staged[1], at, run + k, rows.is_split); });
      }
    }
  }
}

// `lift` x weights x the others' factors, as the left operand of add_pulls().
__device__ __forceinline__ void to_operand(SplitSquare (&operand)[kSquares], const Strip& weights, const HalfRows& rows,
                                           int others, float lift) {
  HF_UNROLL for (int e = 0; e < 32; e += 2) {
    const float* factors = rows.factors + others + strip_column(Warp().lane, e);
    const SplitPair pair(weights[e / 4][e % 4] * (lift * factors[0]), weights[e / 4][e % 4 + 1] * (lift * factors[1]));
    operand[e / 8].high.quarters[e % 8 / 2] = pair.high;
    operand[e / 8].low.quarters[e % 8 / 2] = pair.low;
  }
}

// For the 64 columns from `column` on.
__device__ __forceinline__ void add_pulls(Strip& pulls, StagedTile& staged, const SplitSquare (&weights)[kSquares],
                                          const HalfRows& rows, int others, int64_t column) {
  __syncthreads();
  staged.fill(rows, others, column);
  __syncthreads();
  HF_UNROLL for (int at = 0; at < kSquares; ++at) {
    if (column + 16 * at >= rows.columns) break;
    add_products(pulls, at, weights, kSquares, rows.is_split,
                 [&](int k) { return SplitSquare::load<true>(staged, k, at, rows.is_split); });
  }
}

}  // namespace holdfast::kernels

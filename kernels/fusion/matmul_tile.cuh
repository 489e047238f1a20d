// One block's 32 x 32 tile of a Matmul. A head's product has few tiles and long sums, so the block splits each sum:
// eight slices of 64 threads take every eighth term, 4 x 4 results to a thread, and are added in order at the end.
#pragma once

#include "kernels/backend/cuda/launch.cuh"
#include "kernels/gemm/matmul.h"

namespace holdfast::kernels {

class MatmulTile {
  static constexpr int kSide = 32, kSlices = 8, kQuad = 4;
  static constexpr int kDepth = 128;             // terms staged at a time
  static constexpr int kStride = kSide + kQuad;  // so that staging meets no bank twice, whichever axis is contiguous

 public:
  static constexpr int kThreads = 512, kSharedFloats = 2 * kDepth * kStride;

  static int count(const Matmul& matmul) { return ceil_div(matmul.m, kSide) * ceil_div(matmul.n, kSide); }

  __device__ MatmulTile(const Matmul& matmul, int tile, float* shared)
      : matmul_(matmul),
        first_row_(tile / ceil_div(matmul.n, kSide) * kSide),
        first_column_(tile % ceil_div(matmul.n, kSide) * kSide),
        shared_(shared) {}

  __device__ void run() const {
    float *const staged_a = shared_, *const staged_b = shared_ + kDepth * kStride;
    Panel a(matmul_.a, first_row_, matmul_.m, matmul_.k, !matmul_.a_transposed);
    Panel b(matmul_.b, first_column_, matmul_.n, matmul_.k, matmul_.b_transposed);
    const int slice = threadIdx.x / (kThreads / kSlices);
    const int row = threadIdx.x * kQuad / kSide * kQuad % kSide, column = threadIdx.x * kQuad % kSide;
    Quad sums[kQuad] = {};
    for (int left = matmul_.k; left > 0; left -= kDepth) {
      a.stage_and_fetch_more(staged_a);
      b.stage_and_fetch_more(staged_b);
      __syncthreads();
      for (int term = slice; term < left && term < kDepth; term += kSlices) {
        const Quad of_a = quad_at(staged_a + term * kStride + row), of_b = quad_at(staged_b + term * kStride + column);
        HF_UNROLL for (int i = 0; i < kQuad * kQuad; ++i) {
          sums[i / kQuad].values[i % kQuad] += of_a.values[i / kQuad] * of_b.values[i % kQuad];
        }
      }
      __syncthreads();
    }
    HF_UNROLL for (int i = 0; i < kQuad; ++i) quad_at(shared_ + (slice * kSide + row + i) * kSide + column) = sums[i];
    __syncthreads();
    add_slices();
  }

 private:
  struct alignas(16) [[gnu::may_alias]] Quad {
    float values[kQuad];
  };
  __device__ static Quad& quad_at(float* first) { return *reinterpret_cast<Quad*>(first); }

  // A thread's share of the tile's lines of one operand, rows of a or columns of b, on their way to shared memory.
  class Panel {
   public:
    __device__ Panel(const float* values, int first_line, int lines, int terms, bool has_contiguous_terms)
        : values_(values),
          line_(has_contiguous_terms ? threadIdx.x / kSector % kSide : threadIdx.x % kSide),
          first_term_(has_contiguous_terms ? threadIdx.x / kSector / kSide * kSector + threadIdx.x % kSector
                                           : threadIdx.x / kSide),
          terms_(first_line + line_ < lines ? terms : 0),
          start_((first_line + line_) * (has_contiguous_terms ? terms : 1)),
          step_(has_contiguous_terms ? 1 : lines),
          next_term_(first_term_) {
      fetch();
    }

    // As [term, line]. The next terms then arrive while these are multiplied.
    __device__ void stage_and_fetch_more(float* staged) {
      HF_UNROLL for (int i = 0; i < kHeld; ++i) staged[(first_term_ + i * kTermsAtOnce) * kStride + line_] = held_[i];
      fetch();
    }

   private:
    static constexpr int kSector = 8, kTermsAtOnce = kThreads / kSide, kHeld = kDepth / kTermsAtOnce;

    __device__ void fetch() {
      HF_UNROLL for (float& value : held_) {
        value = next_term_ < terms_ ? values_[start_ + next_term_ * step_] : 0;
        next_term_ += kTermsAtOnce;
      }
    }

    const float* values_;
    int line_, first_term_, terms_, start_, step_, next_term_;
    float held_[kHeld];
  };

  __device__ void add_slices() const {
    for (int at = threadIdx.x; at < kSide * kSide; at += kThreads) {
      float sum = 0;
      HF_UNROLL for (int slice = 0; slice < kSlices; ++slice) sum += shared_[slice * kSide * kSide + at];
      const int row = first_row_ + at / kSide, column = first_column_ + at % kSide;
      if (row < matmul_.m && column < matmul_.n) matmul_.c[row * matmul_.n + column] = sum;
    }
  }

  Matmul matmul_;
  int first_row_, first_column_;
  float* shared_;
};

}  // namespace holdfast::kernels

// A warp's matrix product on the tensor cores, in fp16 with fp32 sums. Each piece of PTX stands
// beside the plain code that the CPU launcher runs in its place.
//
// A lane holds two neighbouring values of each 8 x 8 matrix: those at row lane / 4, from column 2 (lane % 4).
#pragma once

#include <cuda_fp16.h>

#include "kernels/backend/cuda/launch.cuh"
#include "kernels/base/dtype.h"

#ifdef __CUDACC__
#define HF_INSTRUCTION __device__ __forceinline__
#else  // inlined at each of its hundreds of uses, the plain code would take a minute to compile
#define HF_INSTRUCTION [[gnu::noinline]] inline
#endif

namespace holdfast::kernels {

using HalfPair = uint32_t;

HF_INSTRUCTION HalfPair to_halves(float first, float second) {
  const __half2_raw halves = __floats2half2_rn(first, second);
  return halves.x | uint32_t{halves.y} << 16;
}

HF_INSTRUCTION float half_of(HalfPair pair, int which) {
  __half_raw half;
  half.x = static_cast<uint16_t>(pair >> 16 * which);
  return __half2float(half);
}

// Two values as high + low, which together carry 22 bits.
struct SplitPair {
  HalfPair high, low;

  __device__ SplitPair(float first, float second)
      : high(to_halves(first, second)), low(to_halves(first - half_of(high, 0), second - half_of(high, 1))) {}
};

// 16 x 16 values as four 8 x 8 matrices: top left, bottom left, top right, bottom right.
struct Square {
  HalfPair quarters[4];
};

// From shared memory, whose rows are `stride` pairs apart and aligned to 16 bytes.
template <bool kTransposed>
HF_INSTRUCTION Square load_square(const HalfPair* corner, int stride) {
  const int lane = Warp().lane;
  HalfPair q[4];
#ifdef __CUDACC__
  const auto row = static_cast<uint32_t>(__cvta_generic_to_shared(corner + lane % 16 * stride + lane / 16 * 4));
  if constexpr (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(q[0]), "=r"(q[1]), "=r"(q[2]), "=r"(q[3])
                 : "r"(row)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(q[0]), "=r"(q[1]), "=r"(q[2]), "=r"(q[3])
                 : "r"(row)
                 : "memory");
  }
#else
  for (int i = 0; i < 4; ++i) {
    const HalfPair* matrix = corner + i % 2 * 8 * stride + i / 2 * 4;
    const auto at = [&](int row, int column) { return matrix[row * stride + column / 2] >> column % 2 * 16 & 0xFFFF; };
    q[i] = kTransposed ? at(lane % 4 * 2, lane / 4) | at(lane % 4 * 2 + 1, lane / 4) << 16
                       : matrix[lane / 4 * stride + lane % 4];
  }
#endif
  // The instruction transposes each matrix where it lies.
  return {{q[0], q[kTransposed ? 2 : 1], q[kTransposed ? 1 : 2], q[3]}};
}

// sums[16, 8] += a[16, 16] b[8, 16]^T, where b is the top (0) or bottom (1) half of a square. The sums are two 8 x 8
// matrices, top then bottom.
HF_INSTRUCTION void multiply_add(float (&sums)[4], const Square& a, const Square& b, int half) {
  const HalfPair b_left = b.quarters[half], b_right = b.quarters[2 + half];
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a.quarters[0]), "r"(a.quarters[1]), "r"(a.quarters[2]), "r"(a.quarters[3]), "r"(b_left), "r"(b_right));
#elif defined(__CUDACC__)
  HF_UNROLL for (int k = 0; k < 2; ++k) {
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(a.quarters[2 * k]), "r"(a.quarters[2 * k + 1]), "r"(k == 0 ? b_left : b_right));
  }
#else
  struct Operands {
    Square a;
    HalfPair b[2];
  };
  const Operands own{a, {b_left, b_right}};
  const auto* lanes = static_cast<const Operands*>(cuda_on_cpu::share_with_warp(&own, sizeof own, __LINE__));
  const int lane = Warp().lane;
  for (int k = 0; k < 16; ++k) {
    const Square& left = lanes[lane / 4 * 4 + k % 8 / 2].a;
    const float top = half_of(left.quarters[k / 8 * 2], k % 2), bottom = half_of(left.quarters[k / 8 * 2 + 1], k % 2);
    for (int column = 0; column < 2; ++column) {
      const float right = half_of(lanes[(lane % 4 * 2 + column) * 4 + k % 8 / 2].b[k / 8], k % 2);
      sums[column] += top * right;
      sums[2 + column] += bottom * right;
    }
  }
#endif
}

}  // namespace holdfast::kernels

// The compiler's vectors, with the instruction set chosen at run time. A kernel is written once, as a generic lambda
// over Simd<lanes, registers>; with_simd() inlines it into one function per instruction set.
//
// Use each comparison of vectors in one `?:` only. If two share it, GCC computes it a lane at a time under AVX-512.
#pragma once

#include <utility>

#include "kernels/backend/cpu/settings.h"
#include "kernels/base/dtype.h"

namespace holdfast::kernels {

template <class T, int kCount>
struct VectorOf {
  // NOLINTBEGIN(modernize-use-using): GCC ignores these attributes on an alias
  typedef T Type __attribute__((vector_size(kCount * sizeof(T))));
  typedef T Unaligned __attribute__((vector_size(kCount * sizeof(T)), aligned(alignof(T))));
  // NOLINTEND(modernize-use-using)
};

template <int kLaneCount, int kRegisterCount>
struct Simd {
  static constexpr int kLanes = kLaneCount, kRegisters = kRegisterCount;
  using Floats = typename VectorOf<float, kLanes>::Type;
  using Words = typename VectorOf<uint32_t, kLanes>::Type;
  using Halves = typename VectorOf<uint16_t, kLanes>::Type;

  static Floats load(const float* values) {
    return *reinterpret_cast<const typename VectorOf<float, kLanes>::Unaligned*>(values);
  }
  static Floats load(const Bf16* values) {
    const Halves halves = *reinterpret_cast<const typename VectorOf<uint16_t, kLanes>::Unaligned*>(values);
    return reinterpret_cast<Floats>(__builtin_convertvector(halves, Words) << 16);
  }
  static void store(float* values, Floats vector) {
    *reinterpret_cast<typename VectorOf<float, kLanes>::Unaligned*>(values) = vector;
  }
  static void store(Bf16* values, Floats vector) {
    const auto wide = reinterpret_cast<Words>(vector);
    const Words rounded = vector != vector ? wide : wide + 0x7FFF + (wide >> 16 & 1);  // NOLINT: true only for NaN
    *reinterpret_cast<typename VectorOf<uint16_t, kLanes>::Unaligned*>(values) =
        __builtin_convertvector(rounded >> 16, Halves);
  }
  // Small whole numbers, a byte each.
  static Floats load(const uint8_t* values) {
    const auto bytes = *reinterpret_cast<const typename VectorOf<uint8_t, kLanes>::Unaligned*>(values);
    const Words words = __builtin_convertvector(__builtin_convertvector(bytes, Halves), Words);
    return __builtin_convertvector(reinterpret_cast<typename VectorOf<int32_t, kLanes>::Type>(words), Floats);
  }
  static void store(uint8_t* values, Floats vector) {
    const auto words = __builtin_convertvector(vector, typename VectorOf<int32_t, kLanes>::Type);
    *reinterpret_cast<typename VectorOf<uint8_t, kLanes>::Unaligned*>(values) =
        __builtin_convertvector(__builtin_convertvector(words, Halves), typename VectorOf<uint8_t, kLanes>::Type);
  }

  // Each round interleaves the first half of the rows with the second.
  static void transpose(Floats (&rows)[kLanes]) {
    HF_UNROLL for (int round = 1; round < kLanes; round *= 2) {
      Floats mixed[kLanes];
      HF_UNROLL for (int i = 0; i < kLanes / 2; ++i) {
        mixed[2 * i] = interleave<0>(rows[i], rows[i + kLanes / 2], std::make_index_sequence<kLanes>());
        mixed[2 * i + 1] = interleave<kLanes / 2>(rows[i], rows[i + kLanes / 2], std::make_index_sequence<kLanes>());
      }
      HF_UNROLL for (int i = 0; i < kLanes; ++i) rows[i] = mixed[i];
    }
  }

 private:
  template <int kFirst, size_t... kLane>
  static Floats interleave(Floats a, Floats b, std::index_sequence<kLane...> /*lanes*/) {
    return __builtin_shufflevector(a, b, (kFirst + kLane / 2 + kLane % 2 * kLanes)...);
  }
};

#ifdef __x86_64__
template <class Body>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,avx2,fma"), gnu::flatten]] void with_avx512(const Body& body) {
  body(Simd<16, 32>{});
}

template <class Body>
[[gnu::target("avx2,fma"), gnu::flatten]] void with_avx2(const Body& body) {
  body(Simd<8, 16>{});
}
#endif

template <class Body>
void with_simd([[maybe_unused]] InstructionSet instructions, const Body& body) {
#ifdef __x86_64__
  if (instructions == InstructionSet::avx512) return with_avx512(body);
  if (instructions == InstructionSet::avx2) return with_avx2(body);
  body(Simd<4, 16>{});
#else
  body(Simd<4, 32>{});
#endif
}

}  // namespace holdfast::kernels

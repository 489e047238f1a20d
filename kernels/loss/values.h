// The arithmetic of the losses, on a value V that is one float or a CPU vector of them, so that each formula is
// written once.
#pragma once

#include <cmath>

#include "kernels/base/dtype.h"
#ifndef __CUDACC__
#include "kernels/backend/cpu/simd.h"
#endif

namespace holdfast::kernels {

HF_HD uint32_t bits_of(float value) { return reinterpret<uint32_t>(value); }

template <class V, class Bound>
HF_HD void replace_if_less(V& value, const V& a, const Bound& b, const V& with) {
  value = a < b ? with : value;
}
template <class V, class A, class B>
HF_HD void replace_if_equal(V& value, const A& a, const B& b, const V& with) {
  value = a == b ? with : value;
}

#if defined(__x86_64__) && !defined(__CUDACC__)
// GCC gives a comparison AVX-512's masks only if it is written in a function of that target; inlined from any other, it
// may go a lane at a time. These take references, since the two targets pass vectors differently.
using WidestFloats = VectorOf<float, 16>::Type;
template <class Bound>
[[gnu::target("avx512f")]] void replace_if_less(WidestFloats& value, const WidestFloats& a, const Bound& b,
                                                const WidestFloats& with) {
  value = a < b ? with : value;
}
template <class A, class B>
[[gnu::target("avx512f")]] void replace_if_equal(WidestFloats& value, const A& a, const B& b,
                                                 const WidestFloats& with) {
  value = a == b ? with : value;
}
#endif

// a < b ? then : otherwise, where b may be one float for all lanes.
template <class V, class Bound>
HF_HD V if_less(V a, Bound b, V then, V otherwise) {
  replace_if_less(otherwise, a, b, then);
  return otherwise;
}
template <class V, class A, class B>
HF_HD V if_equal(A a, B b, V then, V otherwise) {
  replace_if_equal(otherwise, a, b, then);
  return otherwise;
}

#ifdef __CUDA_ARCH__
HF_HD float exp_of(float x) { return __expf(x); }
HF_HD float log_of(float x) { return __logf(x); }
HF_HD float quotient(float a, float b) { return __fdividef(a, b); }
#else
HF_HD float exp_of(float x) { return expf(x); }
HF_HD float log_of(float x) { return logf(x); }
template <class V>
HF_HD V quotient(V a, V b) {
  return a / b;
}
#endif

#ifndef __CUDACC__
template <class V>
auto bits_of(V values) {
  return reinterpret_cast<typename VectorOf<uint32_t, sizeof(V) / sizeof(float)>::Type>(values);
}

// For x below 88: 2^n exp(r) with |r| <= log(2) / 2, by Taylor's series. Under exp(-64) it gives 0, so that no product
// made from it is subnormal and slow.
template <class V>
V exp_of(V x) {
  constexpr float kRounder = 0x1.8p23f + 127;  // adding it leaves n + 127 in the lowest bits
  const V biased = x * 1.44269504f + kRounder, n = biased - kRounder;
  const V r = x - n * 0.693359375f + n * 2.12194440e-4f, r2 = r * r;
  const V tail = (r * (1.0f / 5040) + 1.0f / 720) * r2 + (r * (1.0f / 120) + 1.0f / 24);
  const V series = (tail * r2 + (r * (1.0f / 6) + 0.5f)) * r2 + r + 1;
  return if_less(x, -64.0f, V{}, series * reinterpret_cast<V>(bits_of(biased) << 23));
}

// For positive normal x: n log(2) + 2 atanh((m - 1) / (m + 1)), where x = 2^n m and m is within sqrt(2) of 1.
template <class V>
V log_of(V x) {
  constexpr uint32_t kRootOfHalf = 0x3F3504F3, kOne = 0x3F800000, kTwoTo23 = 0x4B000000;
  const auto moved = bits_of(x) + (kOne - kRootOfHalf);
  const V n = reinterpret_cast<V>(moved >> 23 | kTwoTo23) - (0x1p23f + 127);
  const V m = reinterpret_cast<V>((moved & 0x7FFFFF) + kRootOfHalf), s = (m - 1) / (m + 1), s2 = s * s;
  return n * 0.693147181f + s * (2 + s2 * (2.0f / 3 + s2 * (2.0f / 5 + s2 * (2.0f / 7 + s2 * (2.0f / 9)))));
}
#endif

// A NaN in `a` comes through.
template <class V>
HF_HD V larger_of(V a, V b) {
  return if_less(a, b, b, a);
}

}  // namespace holdfast::kernels

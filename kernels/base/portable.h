// What lets one formula serve the CPU and the GPU.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define HF_HD __host__ __device__ __forceinline__
#define HF_UNROLL _Pragma("unroll")
#else
#define HF_HD inline
#define HF_UNROLL _Pragma("GCC unroll 32")
#endif

namespace holdfast {

template <class A, class B>
HF_HD constexpr A ceil_div(A value, B divisor) {
  return (value + divisor - 1) / divisor;
}

template <class A, class B>
HF_HD constexpr A round_up(A value, B multiple) {
  return ceil_div(value, multiple) * multiple;
}

// A half-open run of rows or elements.
struct Range {
  int64_t begin = 0, end = 0;

  HF_HD constexpr int64_t size() const { return end - begin; }
  HF_HD constexpr bool empty() const { return end <= begin; }
  HF_HD constexpr Range intersect(Range other) const {
    return {begin > other.begin ? begin : other.begin, end < other.end ? end : other.end};
  }
  // The index-th of `parts` nearly equal parts.
  HF_HD constexpr Range part(int64_t index, int64_t parts) const {
    return {begin + size() * index / parts, begin + size() * (index + 1) / parts};
  }
  bool operator==(const Range&) const = default;
};

}  // namespace holdfast

// The types that the stand-in libraries read and write.
#pragma once

#include <cuda_fp16.h>

#include "kernels/base/dtype.h"

namespace cuda_on_cpu {

enum class ValueType { f32, bf16, f16 };

inline holdfast::DType dtype_of(ValueType type) {
  return type == ValueType::bf16 ? holdfast::DType::bf16 : holdfast::DType::f32;
}

inline float load_value(const void* values, ValueType type, int64_t at) {
  return type == ValueType::f16 ? __half2float(static_cast<const __half*>(values)[at])
                                : load_float(values, dtype_of(type), at);
}

inline void store_value(void* values, ValueType type, int64_t at, float value) {
  if (type != ValueType::f16) return store_float(values, dtype_of(type), at, value);
  static_cast<__half*>(values)[at] = __float2half_rn(value);
}

}  // namespace cuda_on_cpu

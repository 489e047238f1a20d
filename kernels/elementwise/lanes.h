// A formula that is a template over S serves the CPU's vectors (simd.h) and, with OneLane, a GPU's threads.
#pragma once

#include "kernels/base/dtype.h"

namespace holdfast::kernels {

struct OneLane {
  static constexpr int kLanes = 1;
  using Floats = float;

  template <class T>
  static HF_HD float load(const T* value) {
    return static_cast<float>(*value);
  }
  template <class T>
  static HF_HD void store(T* to, float value) {
    *to = static_cast<T>(value);
  }
};

template <class S>
HF_HD typename S::Floats load_lanes(const void* values, DType dtype, int64_t index) {
  return dtype == DType::bf16 ? S::load(static_cast<const Bf16*>(values) + index)
                              : S::load(static_cast<const float*>(values) + index);
}

template <class S>
HF_HD void store_lanes(void* values, DType dtype, int64_t index, typename S::Floats lanes) {
  if (dtype == DType::bf16) return S::store(static_cast<Bf16*>(values) + index, lanes);
  S::store(static_cast<float*>(values) + index, lanes);
}

}  // namespace holdfast::kernels

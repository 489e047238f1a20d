// One suite serves every device: $HOLDFAST_TEST_DEVICE names the one under test.
//
//   cpu (the default)                          as the program runs it
//   cpu-avx512, cpu-avx2, cpu-baseline         our own convolutions, on that instruction set
//   cuda
#pragma once

#include "engine/runtime.h"

namespace holdfast::testing {

// Throws if this machine does not have it; main() then reports the whole suite as skipped.
std::unique_ptr<Device> open_test_device();

// Every temporary is an allocation of its own, filled with NaN, so that overruns and unwritten outputs show.
inline Runtime isolating_runtime(DType dtype = DType::f32) {
  return {open_test_device(), dtype, {.isolate_temporaries = true}};
}

inline std::vector<DType> testable_dtypes(const Runtime& runtime) {
  const DeviceInfo& device = runtime.device().info();
  return device.is_gpu && !device.has_bf16 ? std::vector{DType::f32} : std::vector{DType::f32, DType::bf16};
}

}  // namespace holdfast::testing

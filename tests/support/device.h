// One suite serves every device: $HOLDFAST_TEST_DEVICE names the one under test.
//
//   cpu (the default)                          as the program runs it; bf16 only if it has the instructions
//   cpu-avx512, cpu-avx2, cpu-baseline         our own convolutions, on that instruction set; they store bf16 on any
//   cuda
#pragma once

#include "engine/core/runtime.h"

namespace holdfast::testing {

// Throws if this machine does not have it; main() then reports the whole suite as skipped.
std::unique_ptr<Device> open_test_device();

// Every temporary is an allocation of its own, filled with NaN, so that overruns and unwritten outputs show. Each op
// runs as its own kernel.
inline Runtime isolating_runtime(DType dtype = DType::f32) {
  return {open_test_device(), dtype, {.isolate_temporaries = true, .fused_heads = false}};
}

}  // namespace holdfast::testing

// The cases in bf16 are a suite of their own, which main() skips where the device has no bf16.
#define BF16_TEST_CASE(name) TEST_CASE(name* doctest::test_suite("bf16"))

// Two cases from one body, which is given `dtype`.
#define FP32_AND_BF16_TEST_CASE(name) FP32_AND_BF16_TEST_CASE_WITH(name, DOCTEST_ANONYMOUS(in_dtype_))
#define FP32_AND_BF16_TEST_CASE_WITH(name, body)                  \
  static void body(holdfast::DType dtype);                        \
  TEST_CASE(name) { body(holdfast::DType::f32); }                 \
  BF16_TEST_CASE(name " (bf16)") { body(holdfast::DType::bf16); } \
  static void body(holdfast::DType dtype)

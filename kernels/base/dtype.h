// The element types of tensors. Arithmetic is always fp32; bf16 is only a way to store it.
#pragma once

#include <cstddef>
#include <cstring>
#include <type_traits>

#include "kernels/base/portable.h"

namespace holdfast {

enum class DType : uint8_t { f32, bf16, i32, u8 };

HF_HD constexpr size_t size_of(DType dtype) { return dtype == DType::u8 ? 1 : dtype == DType::bf16 ? 2 : 4; }

constexpr const char* name_of(DType dtype) {
  constexpr const char* kNames[] = {"fp32", "bf16", "int32", "uint8"};
  return kNames[static_cast<int>(dtype)];
}

// std::bit_cast, for device code too.
template <class To, class From>
HF_HD To reinterpret(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

struct Bf16 {
  uint16_t bits;

  Bf16() = default;
  // Rounds to nearest, ties to even.
  HF_HD explicit Bf16(float value) {
    const auto wide = reinterpret<uint32_t>(value);
    bits = value != value ? 0x7FC0 : (wide + 0x7FFF + (wide >> 16 & 1)) >> 16;
  }
  HF_HD explicit operator float() const { return reinterpret<float>(uint32_t{bits} << 16); }
};

// Records that only the host and one kernel understand travel as bytes.
template <class T>
constexpr DType kDTypeOf = std::is_same_v<T, float>     ? DType::f32
                           : std::is_same_v<T, Bf16>    ? DType::bf16
                           : std::is_same_v<T, int32_t> ? DType::i32
                                                        : DType::u8;

// Calls body(float{}) or body(Bf16{}), so that a kernel is written once for both.
template <class Body>
void with_storage_type(DType dtype, const Body& body) {
  dtype == DType::bf16 ? body(Bf16{}) : body(float{});
}

HF_HD float load_float(const void* values, DType dtype, int64_t index) {
  return dtype == DType::bf16 ? static_cast<float>(static_cast<const Bf16*>(values)[index])
                              : static_cast<const float*>(values)[index];
}

HF_HD void store_float(void* values, DType dtype, int64_t index, float value) {
  if (dtype == DType::bf16) {
    static_cast<Bf16*>(values)[index] = Bf16(value);
  } else {
    static_cast<float*>(values)[index] = value;
  }
}

}  // namespace holdfast

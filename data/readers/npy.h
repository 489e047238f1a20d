// NumPy's .npy format, for arrays of integers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace holdfast {

// A view of the file's bytes, checked to hold every element.
struct NpyArray {
  // `name` is for messages.
  NpyArray(std::string_view bytes, const std::string& name);

  int64_t integer_at(int64_t offset) const;
  std::string describe() const;  // "8x32x32x3 of uint8"

  bool is_signed = false, big_endian = false;
  int element_bytes = 1;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;  // in bytes
  const uint8_t* data = nullptr;
};

}  // namespace holdfast

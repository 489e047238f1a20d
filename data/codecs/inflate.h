// Unpacking a zlib stream with its Adler-32 compared, which stb_image never does and libtiff only sometimes.
#pragma once

#include <memory>
#include <span>
#include <string_view>

namespace holdfast {

class Inflater {
 public:
  // Only as much of `capacity` as a stream fills is ever touched.
  explicit Inflater(size_t capacity);

  // The result lasts until the next call. Throws if the stream is damaged, or unpacks to more than the capacity.
  std::span<char> unpack(std::string_view stream);

 private:
  size_t capacity_;
  std::unique_ptr<char[]> bytes_;
};

}  // namespace holdfast

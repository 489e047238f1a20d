#include "data/codecs/inflate.h"

#include <libdeflate.h>

#include "kernels/base/error.h"

namespace holdfast {

Inflater::Inflater(size_t capacity) : capacity_(capacity), bytes_(std::make_unique_for_overwrite<char[]>(capacity)) {}

std::span<char> Inflater::unpack(std::string_view stream) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> decompressor(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decompressor) throw std::bad_alloc();
  size_t size = 0;
  if (libdeflate_zlib_decompress(decompressor.get(), stream.data(), stream.size(), bytes_.get(), capacity_, &size) !=
      LIBDEFLATE_SUCCESS) {
    fail(ErrorKind::data, "its pixel data is damaged");
  }
  return {bytes_.get(), size};
}

}  // namespace holdfast

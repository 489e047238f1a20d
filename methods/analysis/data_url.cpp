#include "methods/analysis/data_url.h"

#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#define STBI_WRITE_NO_STDIO
#include <stb_image_write.h>

#include <algorithm>

namespace holdfast {
namespace {

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t first = 0; first < bytes.size(); first += 3) {
    const size_t count = std::min<size_t>(3, bytes.size() - first);
    uint32_t bits = 0;
    for (size_t i = 0; i < count; ++i) bits |= static_cast<uint8_t>(bytes[first + i]) << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) text += i <= count ? kDigits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

void append_bytes(void* file, void* bytes, int count) {
  static_cast<std::string*>(file)->append(static_cast<const char*>(bytes), count);
}

}  // namespace

std::string data_url(const std::byte* pixels, ImageSize size) {
  std::string file;
  if (size.bytes() <= ImageSize{64, 64}.bytes()) {
    stbi_write_png_to_func(append_bytes, &file, size.width, size.height, 3, pixels, 0);
    return "data:image/png;base64," + base64(file);
  }
  stbi_write_jpg_to_func(append_bytes, &file, size.width, size.height, 3, pixels, /*quality=*/80);
  return "data:image/jpeg;base64," + base64(file);
}

}  // namespace holdfast

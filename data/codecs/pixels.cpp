// Images in memory, which need no decoder.
#include <cstring>

#include "data/codecs/image.h"
#include "data/codecs/rows.h"
#include "data/limits.h"
#include "kernels/backend/host/host_memory.h"
#include "kernels/base/error.h"

namespace holdfast {

HF_WIDE_VECTORS void widen_row(const uint8_t* __restrict red, Image::Strides strides, int64_t width,
                               uint8_t* __restrict pixels) {
  int64_t first = 0;
  if (strides.channel == 1 && strides.column >= 3) {  // as one word, for each pixel that has a byte after it
    for (; first < width - 1; ++first) {
      uint32_t pixel = 0;
      std::memcpy(&pixel, red + first * strides.column, 4);
      pixel |= 255U << 24;
      std::memcpy(pixels + 4 * first, &pixel, 4);
    }
  }
  const auto copy = [&](int64_t column, int64_t channel) __attribute__((always_inline)) {
    for (int64_t x = first; x < width; ++x) {
      for (int c = 0; c < 3; ++c) pixels[4 * x + c] = red[x * column + c * channel];
      pixels[4 * x + 3] = 255;
    }
  };
  // With constants, the loop is vectorised.
  if (strides.column == 3 && strides.channel == -1) return copy(3, -1);
  if (strides.column == 4 && strides.channel == -1) return copy(4, -1);
  if (strides.column == 1 && strides.channel == 0) return copy(1, 0);
  copy(strides.column, strides.channel);
}

Image Image::allocate(ImageSize size) {
  Image image{.size = size};
  const size_t bytes = 4 * image.area();
  image.pixels.reset(static_cast<uint8_t*>(std::malloc(bytes)));
  if (!image.pixels) {
    fail_out_of_memory("this machine", bytes, available_host_memory(), {"one image", "lower --threads"});
  }
  return image;
}

Image Image::from_rgb(const uint8_t* samples, ImageSize size, Strides strides) {
  Image image = allocate(size);
  for (int y = 0; y < size.height; ++y) widen_row(samples + y * strides.row, strides, size.width, image.row(y));
  return image;
}

ImageSize checked_size(int64_t width, int64_t height) {
  if (width < 1 || height < 1) fail(ErrorKind::data, "its size is given as {}x{}", width, height);
  if (std::max(width, height) > limits::kImageSide || width * height > limits::kImagePixels) {
    fail(ErrorKind::data, "{}x{} is over the limit of {} megapixels, or {} pixels a side", width, height,
         limits::kImagePixels / 1'000'000, limits::kImageSide);
  }
  return {static_cast<int>(width), static_cast<int>(height)};
}

}  // namespace holdfast

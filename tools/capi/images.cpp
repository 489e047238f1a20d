#include "tools/capi/images.h"

#include "data/codecs/image.h"
#include "data/limits.h"
#include "data/loader/parallel.h"
#include "tools/capi/boundary.h"

namespace holdfast::capi {
namespace {

struct Pixels {
  const uint8_t* red;
  ImageSize size;
  Image::Strides strides;
};

Pixels pixels_of(const holdfast_picture& image) {
  const int format = image.format;
  if (format != HOLDFAST_RGB && format != HOLDFAST_BGR && format != HOLDFAST_GREY) {
    fail(ErrorKind::usage, "its format is {}, not HOLDFAST_RGB, _BGR, _GREY or _ENCODED", format);
  }
  ImageSize size;
  try {
    size = checked_size(image.width, image.height);
  } catch (const Error& error) {
    throw Error(ErrorKind::usage, error.what());
  }
  const int64_t channels = format == HOLDFAST_GREY ? 1 : 3;
  const int64_t column = image.pixel_stride != 0 ? image.pixel_stride : channels;
  if (column < channels) fail(ErrorKind::usage, "its pixel_stride is {}, but a pixel has {} bytes", column, channels);
  const int64_t row = image.row_stride != 0 ? image.row_stride : size.width * column;
  const int64_t least = (size.width - 1) * column + channels;
  if ((row < least && row > -least) || row > INT32_MAX || row < INT32_MIN) {
    fail(ErrorKind::usage, "its row_stride is {}, but a row has {} bytes", row, least);
  }
  const auto* first = static_cast<const uint8_t*>(image.data);
  if (format == HOLDFAST_BGR) return {first + 2, size, {row, column, -1}};
  return {first, size, {row, column, format == HOLDFAST_RGB ? 1 : 0}};
}

Image decode(const holdfast_picture& image, int bit_depth) {
  return decode_image({static_cast<const char*>(image.data), image.size}, bit_depth);
}

ImageSize upright_size(const Image& image) { return oriented(image.size, image.orientation); }

}  // namespace

void check_image(const holdfast_picture& image) {
  required(image.data, "its data");
  if (image.format != HOLDFAST_ENCODED) {
    pixels_of(image);
  } else if (image.size == 0 || image.size > limits::kFileBytes) {
    fail(ErrorKind::usage, "its size is {} bytes, not 1 to {}", image.size, limits::kFileBytes);
  }
}

ImageSize measure(const holdfast_picture& image) {
  return image.format == HOLDFAST_ENCODED ? upright_size(decode(image, kFullBitDepth)) : pixels_of(image).size;
}

Original write_image(const holdfast_picture& image, ImageSize size, int bit_depth, std::byte* rgb) {
  if (image.format != HOLDFAST_ENCODED) {
    const Pixels pixels = pixels_of(image);
    write_resized(pixels.red, pixels.size, pixels.strides, size, rgb);
    return {pixels.size};
  }
  Image decoded = decode(image, bit_depth);
  const ImageSize own = upright_size(decoded);
  return {own, write_resized(std::move(decoded), size, rgb)};
}

void for_each_image(std::string_view what, int64_t first, int64_t end, int threads,
                    const std::function<void(int64_t)>& body) {
  for_each_index(end - first, end - first > 1 ? threads : 1, [&](int64_t i) {
    try {
      body(first + i);
    } catch (const Error& error) {
      fail(error.kind(), "{} {}: {}", what, first + i, error.what());
    }
  });
}

}  // namespace holdfast::capi

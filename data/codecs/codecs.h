// What image.cpp needs of each format. Errors give the cause alone.
#pragma once

#include <string_view>

#include "data/codecs/image.h"

namespace holdfast {

struct ImageHeader {
  ImageSize size;  // has passed checked_size()
  int orientation = 1;
};

struct Codec {
  ImageHeader (*read_header)(std::string_view bytes);
  Image (*decode)(std::string_view bytes, ImageSize size);
};

extern const Codec kStbCodec;  // BMP, GIF, and what kPngCodec has checked
extern const Codec kPngCodec;
extern const Codec kJpegCodec;
extern const Codec kPnmCodec;
extern const Codec kWebpCodec;
extern const Codec kTiffCodec;

// The data of a PNG file's first chunk of that name; empty if there is none.
std::string_view png_chunk(std::string_view bytes, std::string_view name);

// The orientation in the EXIF block of a JPEG, PNG or WebP file; 1 if there is none.
int exif_orientation(std::string_view bytes);

// A sample of 0..maximum on the scale 0..255.
inline uint8_t scale_sample(uint32_t value, uint32_t maximum) {
  return static_cast<uint8_t>((value * 255 + maximum / 2) / maximum);
}

}  // namespace holdfast

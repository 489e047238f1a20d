// What image.cpp needs of each format, and what the formats share. Errors give the cause alone.
#pragma once

#include <algorithm>
#include <string_view>

#include "data/codecs/image.h"

namespace holdfast {

struct Codec {
  ImageHeader (*read_header)(std::string_view bytes);
  Image (*decode)(std::string_view bytes, const ImageHeader& header, int bit_depth);
};

extern const Codec kBmpCodec;
extern const Codec kGifCodec;
extern const Codec kHeifCodec;
extern const Codec kJpegCodec;
extern const Codec kPngCodec;
extern const Codec kPnmCodec;
extern const Codec kTiffCodec;
extern const Codec kWebpCodec;

[[noreturn]] void fail_damaged();

// Refuses a file far too short for its size, which spares filling what a stub claims.
void refuse_stub(ImageSize size, std::string_view bytes);

// EXIF's code, 1 to 8, from a file's EXIF block or else its XMP packet. Either may be empty.
int orientation_in(std::string_view exif, std::string_view xmp);
// The mark that opens an EXIF block in a JPEG file, and in some others.
constexpr std::string_view kExifMark("Exif\0\0", 6);

// A sample of 0..maximum on the scale 0..255.
inline uint8_t scale_sample(uint32_t value, uint32_t maximum) {
  return static_cast<uint8_t>((value * 255 + maximum / 2) / maximum);
}

// Takes the colour samples of a deep image to 8 bits, and notes the brightest.
class DeepScale {
 public:
  explicit DeepScale(int bit_depth) : shift_(bit_depth - 8) {}

  uint8_t operator()(uint16_t value) {
    brightest_ = std::max(brightest_, value);
    return static_cast<uint8_t>(std::min(value >> shift_, 255));
  }
  // The same, but rounded at the full depth. A format must keep to its choice: runs find their images by their pixels.
  uint8_t rounded(uint16_t value) {
    const uint8_t truncated = (*this)(value);
    return shift_ == kFullBitDepth - 8 ? scale_sample(value, UINT16_MAX) : truncated;
  }

  uint16_t brightest() const { return brightest_; }

 private:
  int shift_;
  uint16_t brightest_ = 1;
};

}  // namespace holdfast

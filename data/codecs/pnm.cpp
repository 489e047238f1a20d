// PBM, PGM and PPM, as text or binary. stb_image swaps the bytes of 16-bit samples and ignores their maximum.
#include <algorithm>
#include <charconv>

#include "data/codecs/codecs.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

class PnmReader {
 public:
  explicit PnmReader(std::string_view bytes, int bit_depth = kFullBitDepth)
      : rest_(bytes.substr(2)), text_(bytes[1] <= '3'), bitmap_(bytes[1] == '1' || bytes[1] == '4'), scale_(bit_depth) {
    channels_ = bytes[1] == '3' || bytes[1] == '6' ? 3 : 1;
    const uint32_t width = number();
    size_ = checked_size(width, number());
    if (!bitmap_) maximum_ = number();
    if (maximum_ < 1 || maximum_ > 65535) fail(ErrorKind::data, "its maximum {} is outside 1..65535", maximum_);
    if (!text_) byte();  // exactly one blank ends the header

    const size_t row = bitmap_ && !text_ ? (width + 7) / 8 : width * channels_ * (maximum_ > 255 && !text_ ? 2 : 1);
    if (rest_.size() < row * size_.height) fail_cut_short();
  }

  // The full maximum is what libraries write for any 16-bit samples.
  ImageHeader header() const { return {.size = size_, .is_deep = maximum_ == UINT16_MAX}; }
  uint16_t brightest() const { return scale_.brightest(); }

  void read_row(uint8_t* pixel) {
    for (int x = 0; x < size_.width; ++x, pixel += 4) {
      for (int c = 0; c < 3; ++c) pixel[c] = c >= channels_ ? pixel[0] : bitmap_ ? bit(x) : sample();
      pixel[3] = 255;
    }
  }

 private:
  [[noreturn]] static void fail_cut_short() { fail(ErrorKind::data, "the file is cut short"); }

  uint32_t byte() {
    if (rest_.empty()) fail_cut_short();
    const uint8_t value = rest_.front();
    rest_.remove_prefix(1);
    return value;
  }

  // The constructor has checked that all of them are there.
  uint32_t word() {
    const uint32_t value = static_cast<uint8_t>(rest_[0]) << 8 | static_cast<uint8_t>(rest_[1]);
    rest_.remove_prefix(2);
    return value;
  }

  void skip_blanks_and_comments() {
    while (true) {
      rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n\v\f"), rest_.size()));
      if (rest_.empty()) fail_cut_short();
      if (rest_.front() != '#') return;
      rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
    }
  }

  uint32_t number() {
    skip_blanks_and_comments();
    uint32_t value = 0;
    const auto result = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (result.ec != std::errc()) fail(ErrorKind::data, "a number is missing or too large");
    rest_.remove_prefix(result.ptr - rest_.data());
    return value;
  }

  uint8_t sample() {
    const uint32_t value = text_ ? number() : maximum_ > 255 ? word() : byte();
    if (value > maximum_) fail(ErrorKind::data, "a sample of {} is over its maximum of {}", value, maximum_);
    return maximum_ == 255 ? value : maximum_ == UINT16_MAX ? scale_.rounded(value) : scale_sample(value, maximum_);
  }

  // A set bit is black.
  uint8_t bit(int x) {
    if (text_) {
      skip_blanks_and_comments();
      return byte() == '0' ? 255 : 0;
    }
    if (x % 8 == 0) bits_ = byte();
    return (bits_ << x % 8 & 0x80) != 0 ? 0 : 255;
  }

  std::string_view rest_;
  bool text_, bitmap_;
  DeepScale scale_;
  int channels_;
  ImageSize size_;
  uint32_t maximum_ = 1, bits_ = 0;
};

ImageHeader read_header(std::string_view bytes) { return PnmReader(bytes).header(); }

Image decode(std::string_view bytes, const ImageHeader& header, int bit_depth) {
  PnmReader reader(bytes, bit_depth);
  Image image = Image::allocate(header.size);
  for (int y = 0; y < header.size.height; ++y) reader.read_row(image.row(y));
  if (header.is_deep) image.brightest = reader.brightest();
  return image;
}

}  // namespace

const Codec kPnmCodec{read_header, decode};

}  // namespace holdfast

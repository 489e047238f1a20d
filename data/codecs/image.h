// The one path from an image's file to the pixels that the network gets.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "data/dataset.h"

namespace holdfast {

// Four bytes a pixel (R, G, B, alpha), which is what the decoders write fastest and what vectorises best.
struct Image {
  struct Free {
    void operator()(uint8_t* block) const { std::free(block); }
  };

  ImageSize size;  // as stored
  std::unique_ptr<uint8_t, Free> pixels;
  bool has_alpha = false;         // if not, the fourth byte means nothing
  bool is_premultiplied = false;  // the colours have been multiplied by their alpha
  int orientation = 1;            // EXIF's code, 1 to 8, for how to turn it upright
  uint16_t brightest = 0;         // a deep image's largest colour sample before scaling, at least 1; else 0

  struct Strides {
    int64_t row, column, channel;
  };

  static Image allocate(ImageSize size);
  static Image from_rgb(const uint8_t* samples, ImageSize size, Strides strides);

  int64_t area() const { return int64_t{size.width} * size.height; }
  uint8_t* row(int64_t y) const { return pixels.get() + 4 * y * size.width; }
};

struct ImageHeader {
  ImageSize size;  // as stored; has passed checked_size()
  int orientation = 1;
  bool is_deep = false;  // it has 16-bit samples, and does not say how many of the bits it uses
};

// Orientations 5 to 8 exchange the axes.
inline ImageSize oriented(ImageSize size, int orientation) {
  return orientation >= 5 ? ImageSize{size.height, size.width} : size;
}

// The formats that this build reads: "JPEG", "PNG", ...
std::vector<std::string> readable_formats();
// "libjpeg-turbo" or "libjpeg", whose pixels differ slightly; empty in a build that reads no JPEG.
std::string_view jpeg_library();

// Refuses a size that is empty or past the limits.
ImageSize checked_size(int64_t width, int64_t height);

// The first frame, composited on white. The format is told from the bytes; errors give the cause alone.
Image decode_image(std::string_view bytes, int bit_depth);

// As above, with errors that name the file.
class ImageFile {
 public:
  explicit ImageFile(std::filesystem::path path);

  std::string_view bytes() const { return bytes_; }
  Image decode(int bit_depth) const;

 private:
  std::filesystem::path path_;
  std::string bytes_;
};

// Reads no more of the file than that takes.
ImageHeader read_image_header(const std::filesystem::path& file);

// Writes `image` upright, at exactly `size`, as packed RGB. The result is that of Pillow's BILINEAR resize. Returns
// Image::brightest.
uint16_t write_resized(Image image, ImageSize size, std::byte* rgb);
// The same as for Image::from_rgb(samples, from, strides), without that copy of the whole image.
void write_resized(const uint8_t* samples, ImageSize from, Image::Strides strides, ImageSize size, std::byte* rgb);

}  // namespace holdfast

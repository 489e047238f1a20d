#include "data/datasets/effects.h"

#include <algorithm>

namespace holdfast {
namespace {

// ITU-R BT.601, in 16-bit fixed point.
uint8_t luma(const uint8_t* pixel) { return (19595 * pixel[0] + 38470 * pixel[1] + 7471 * pixel[2] + 32768) >> 16; }

Image uniform(ImageSize size, uint8_t level) { return Image::from_rgb(&level, size, {0, 0, 0}); }

Image black(const Image& image) { return uniform(image.size, 0); }

Image gray(const Image& image) {
  Image result = Image::allocate(image.size);
  for (int64_t at = 0; at < 4 * image.area(); at += 4) std::fill_n(result.row(0) + at, 4, luma(image.row(0) + at));
  return result;
}

Image mean_gray(const Image& image) {
  int64_t sum = 0;
  for (int64_t at = 0; at < 4 * image.area(); at += 4) sum += luma(image.row(0) + at);
  return uniform(image.size, (sum + image.area() / 2) / image.area());
}

// A 3x3 mean in which the centre counts five times. The border stays as it is.
Image smoothed(const Image& image) {
  constexpr int kCentre = 5, kTotal = kCentre + 8;
  const int row_bytes = 4 * image.size.width;
  Image result = Image::from_rgb(image.row(0), image.size, {row_bytes, 4, 1});
  for (int y = 1; y < image.size.height - 1; ++y) {
    for (int at = 4; at < row_bytes - 4; ++at) {
      int sum = (kCentre - 1) * image.row(y)[at];
      for (const uint8_t* row : {image.row(y - 1), image.row(y), image.row(y + 1)}) {
        sum += row[at - 4] + row[at] + row[at + 4];
      }
      result.row(y)[at] = (sum + kTotal / 2) / kTotal;
    }
  }
  return result;
}

}  // namespace

const std::array<Effect, 4> kEffects{
    {{"brightness", black, 1.5F}, {"grayscale", gray, 0}, {"sharpness", smoothed, 5}, {"contrast", mean_gray, 2}}};

Image Effect::apply(Image image) const {
  const Image base = plain(image);
  std::transform(base.row(0), base.row(base.size.height), image.row(0), image.row(0),
                 [weight = factor](float from, float to) {
                   return static_cast<uint8_t>(std::clamp(from + weight * (to - from), 0.F, 255.F));
                 });
  return image;
}

}  // namespace holdfast

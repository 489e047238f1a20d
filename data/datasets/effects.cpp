#include "data/datasets/effects.h"

#include <algorithm>

namespace holdfast {
namespace {

// ITU-R BT.601, in 16-bit fixed point.
uint8_t luma(const uint8_t* pixel) { return (19595 * pixel[0] + 38470 * pixel[1] + 7471 * pixel[2] + 32768) >> 16; }

Picture uniform(ImageSize size, uint8_t level) { return Picture::from_rgb(&level, size, {0, 0, 0}); }

Picture black(const Picture& picture) { return uniform(picture.size, 0); }

Picture gray(const Picture& picture) {
  Picture result = Picture::allocate(picture.size);
  for (int64_t at = 0; at < 4 * picture.area(); at += 4) std::fill_n(result.row(0) + at, 4, luma(picture.row(0) + at));
  return result;
}

Picture mean_gray(const Picture& picture) {
  int64_t sum = 0;
  for (int64_t at = 0; at < 4 * picture.area(); at += 4) sum += luma(picture.row(0) + at);
  return uniform(picture.size, (sum + picture.area() / 2) / picture.area());
}

// A 3x3 mean in which the centre counts five times. The border stays as it is.
Picture smoothed(const Picture& picture) {
  constexpr int kCentre = 5, kTotal = kCentre + 8;
  const int row_bytes = 4 * picture.size.width;
  Picture result = Picture::from_rgb(picture.row(0), picture.size, {row_bytes, 4, 1});
  for (int y = 1; y < picture.size.height - 1; ++y) {
    for (int at = 4; at < row_bytes - 4; ++at) {
      int sum = (kCentre - 1) * picture.row(y)[at];
      for (const uint8_t* row : {picture.row(y - 1), picture.row(y), picture.row(y + 1)}) {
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

Picture Effect::apply(Picture picture) const {
  const Picture base = plain(picture);
  std::transform(base.row(0), base.row(base.size.height), picture.row(0), picture.row(0),
                 [weight = factor](float from, float to) {
                   return static_cast<uint8_t>(std::clamp(from + weight * (to - from), 0.F, 255.F));
                 });
  return picture;
}

}  // namespace holdfast

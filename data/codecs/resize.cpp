// Pillow's BILINEAR resize: a triangle filter widened by the shrink factor, with 22-bit fixed-point weights, across and
// then down, rounded to 8 bits after each pass.
#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "data/codecs/rows.h"

namespace holdfast {
namespace {

constexpr int kFractionBits = 22;
constexpr int32_t kHalf = 1 << (kFractionBits - 1);

int nearest(double value) { return static_cast<int>(std::floor(value + 0.5)); }
uint8_t to_byte(int32_t sum) { return static_cast<uint8_t>(std::min(sum >> kFractionBits, 255)); }

// The input pixels behind one output pixel, along one axis.
struct Taps {
  int first;
  std::span<const int32_t> weights;
};

class Filter {
 public:
  // Each weight is stored `repeat` times, to line up with a pixel's channels.
  Filter(int from, int to, int repeat) {
    const double scale = static_cast<double>(from) / to, support = std::max(scale, 1.0), inverse = 1 / support;
    starts_.push_back(0);
    for (int i = 0; i < to; ++i) {
      const double centre = (i + 0.5) * scale;
      const int first = std::max(nearest(centre - support), 0);
      const int end = std::min(nearest(centre + support), from);
      const auto triangle = [&](int x) { return std::max(1 - std::abs((x - centre + 0.5) * inverse), 0.0); };
      double total = 0;
      for (int x = first; x < end; ++x) total += triangle(x);
      for (int x = first; x < end; ++x) {
        const int32_t weight = nearest(triangle(x) / total * (1 << kFractionBits));
        for (int copy = 0; copy < repeat; ++copy) weights_.push_back(weight);
      }
      firsts_.push_back(first);
      starts_.push_back(weights_.size());
    }
  }

  Taps operator[](int i) const { return {firsts_[i], {&weights_[starts_[i]], starts_[i + 1] - starts_[i]}}; }

 private:
  std::vector<int> firsts_;
  std::vector<size_t> starts_;
  std::vector<int32_t> weights_;
};

HF_WIDE_VECTORS void filter_row(const uint8_t* source, const Filter& filter, int width, uint8_t* target) {
  for (int x = 0; x < width; ++x) {
    const Taps taps = filter[x];
    const uint8_t* samples = source + 4 * taps.first;
    int32_t sums[4] = {kHalf, kHalf, kHalf, kHalf};
    for (size_t i = 0; i < taps.weights.size(); i += 4) {
      for (int c = 0; c < 4; ++c) sums[c] += samples[i + c] * taps.weights[i + c];
    }
    for (int c = 0; c < 4; ++c) target[4 * x + c] = to_byte(sums[c]);
  }
}

HF_WIDE_VECTORS void blend_rows(const Image& source, Taps taps, std::span<int32_t> sums, uint8_t* target) {
  std::fill(sums.begin(), sums.end(), kHalf);
  const uint8_t* row = source.row(taps.first);
  for (const int32_t weight : taps.weights) {
    for (int32_t& sum : sums) sum += *row++ * weight;
  }
  std::transform(sums.begin(), sums.end(), target, to_byte);
}

Image with_width(Image source, int width) {
  if (source.size.width == width) return source;
  const Filter filter(source.size.width, width, 4);
  Image result = Image::allocate({width, source.size.height});
  for (int y = 0; y < source.size.height; ++y) filter_row(source.row(y), filter, width, result.row(y));
  return result;
}

Image with_height(Image source, int height) {
  if (source.size.height == height) return source;
  const Filter filter(source.size.height, height, 1);
  Image result = Image::allocate({source.size.width, height});
  std::vector<int32_t> sums(4 * source.size.width);
  for (int y = 0; y < height; ++y) blend_rows(source, filter[y], sums, result.row(y));
  return result;
}

}  // namespace

uint16_t write_resized(Image image, ImageSize size, std::byte* rgb) {
  const uint16_t brightest = image.brightest;
  // Turning the small result is cheaper than turning the original, and the same if the passes turn with it.
  const int code = image.orientation;
  const bool transposed = code >= 5;
  const ImageSize stored = oriented(size, code);
  image = transposed ? with_width(with_height(std::move(image), stored.height), stored.width)
                     : with_height(with_width(std::move(image), stored.width), stored.height);

  const bool from_right = code == 2 || code == 3 || code == 7 || code == 8;
  const bool from_bottom = code == 3 || code == 4 || code == 6 || code == 7;
  const uint8_t* corner = image.row(from_bottom ? stored.height - 1 : 0) + (from_right ? 4 * (stored.width - 1) : 0);
  int64_t across = from_right ? -4 : 4, down = (from_bottom ? -4 : 4) * int64_t{stored.width};
  if (transposed) std::swap(across, down);
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x, rgb += 3) {
      std::copy_n(reinterpret_cast<const std::byte*>(corner + (y * down + x * across)), 3, rgb);
    }
  }
  return brightest;
}

void write_resized(const uint8_t* samples, ImageSize from, Image::Strides strides, ImageSize size, std::byte* rgb) {
  if (from.width == size.width) {
    write_resized(Image::from_rgb(samples, from, strides), size, rgb);
    return;
  }
  const Filter filter(from.width, size.width, 4);
  const Image row = Image::allocate({from.width, 1});
  Image narrow = Image::allocate({size.width, from.height});
  for (int y = 0; y < from.height; ++y) {
    widen_row(samples + y * strides.row, strides, from.width, row.row(0));
    filter_row(row.row(0), filter, size.width, narrow.row(y));
  }
  write_resized(std::move(narrow), size, rgb);
}

}  // namespace holdfast

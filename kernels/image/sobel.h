// The stages of DUCA's shape filter, on 8-bit images and in integers, so that they give the bits of Pillow and
// OpenCV.
#pragma once

#include <cmath>

#include "kernels/base/kernel.h"

namespace holdfast::kernels {

// Resizes [images, lines, from_length, depth] along its third axis, and writes each value `copies` times.
struct Resample {
  static constexpr int kMaxTaps = 9, kFractionBits = 22;
  struct Taps {
    int32_t first, count, weight[kMaxTaps];
  };

  int images, lines, from_length, to_length, depth, copies;
  const Taps* taps;  // [to_length]
  const uint8_t* from;
  const int32_t* from_rows;  // which image of `from` each is; null for its own
  uint8_t* to;

  HF_HD int64_t items() const { return int64_t{images} * lines * to_length * depth; }
  HF_HD void operator()(int64_t item) const {
    const uint32_t index = item, place = index / depth, line = place / to_length, image = line / lines;
    const Taps& window = taps[place % to_length];
    const int64_t from_line = int64_t{from_rows != nullptr ? from_rows[image] : image} * lines + line % lines;
    const uint8_t* source = from + (from_line * from_length + window.first) * depth + index % depth;
    int32_t sum = 1 << (kFractionBits - 1);
    for (int i = 0; i < window.count; ++i) sum += window.weight[i] * source[i * depth];
    sum >>= kFractionBits;
    for (int copy = 0; copy < copies; ++copy) to[item * copies + copy] = sum < 0 ? 0 : sum > 255 ? 255 : sum;
  }
  bool operator==(const Resample&) const = default;
};

// A 3x3 filter whose border is mirrored without repeating the edge.
struct Stencil {
  int images, height, width;
  const uint8_t* from;
  uint8_t* to;

  HF_HD int64_t items() const { return int64_t{images} * height * width; }
  // visit(row step, column step, index of that pixel) for the nine round one.
  template <class Visit>
  HF_HD void for_neighbours(int64_t item, const Visit& visit) const {
    const uint32_t index = item;
    const int x = index % width, y = index / width % height;
    HF_UNROLL for (int i = -1; i <= 1; ++i) {
      const int down = y + i < 0 || y + i == height ? -i : i;
      HF_UNROLL for (int j = -1; j <= 1; ++j) visit(i, j, item + down * width + (x + j < 0 || x + j == width ? -j : j));
    }
  }
  bool operator==(const Stencil&) const = default;
};

// RGB to grey, blurred by a Gaussian of sigma 3. Red and blue have each other's usual weights, as in the reference.
struct BlurredGrey : Stencil {
  HF_HD void operator()(int64_t item) const {
    int32_t sum = 1 << 15;
    for_neighbours(item, [&](int i, int j, int64_t pixel) {
      const uint8_t* rgb = from + 3 * pixel;
      sum += (i == 0 ? 88 : 84) * (j == 0 ? 88 : 84) *
             ((3735 * rgb[0] + 19235 * rgb[1] + 9798 * rgb[2] + (1 << 14)) >> 15);
    });
    to[item] = sum >> 16;
  }
  bool operator==(const BlurredGrey&) const = default;
};

// The magnitude of Sobel's gradient, at most 255.
struct SobelMagnitude : Stencil {
  HF_HD void operator()(int64_t item) const {
    int32_t across = 0, down = 0;
    for_neighbours(item, [&](int i, int j, int64_t pixel) {
      across += j * (i == 0 ? 2 : 1) * from[pixel];
      down += i * (j == 0 ? 2 : 1) * from[pixel];
    });
    const int32_t square = across * across + down * down;
    to[item] = square >= 255 * 255 ? 255 : static_cast<int>(rintf(sqrtf(static_cast<float>(square))));
  }
  bool operator==(const SobelMagnitude&) const = default;
};

}  // namespace holdfast::kernels

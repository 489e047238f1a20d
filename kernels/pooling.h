// Pooling over NHWC maps. One item is one pixel's pack of channels.
#pragma once

#include <cmath>

#include "kernels/kernel.h"

namespace holdfast::kernels {

// A 3x3 window with stride 2 and padding 1.
struct MaxPoolShape {
  int batch, height, width, channels;
  DType dtype;

  HF_HD int out_height() const { return (height + 1) / 2; }
  HF_HD int out_width() const { return (width + 1) / 2; }
  bool operator==(const MaxPoolShape&) const = default;
};

// Where an item lies in a [batch, height, width, channels] map.
struct PackPosition {
  int image, row, column, channel;

  HF_HD PackPosition(int64_t item, int height, int width, int channels) {
    const auto pixel = static_cast<uint32_t>(item / (channels / kPack));
    channel = static_cast<int>(item - int64_t{pixel} * (channels / kPack)) * kPack;
    column = pixel % width;
    row = pixel / width % height;
    image = pixel / width / height;
  }
};

// For each lane of a pack, which of the window's nine taps won.
struct alignas(kPack) Winners {
  uint8_t tap[kPack];
};

// y = the window's maximum; the first one in row-major order wins.
struct MaxPool {
  MaxPoolShape shape;
  const void* x;
  void* y;
  Winners* winners;

  HF_HD int64_t items() const {
    return int64_t{shape.batch} * shape.out_height() * shape.out_width() * shape.channels / kPack;
  }
  HF_HD void operator()(int64_t item) const {
    const PackPosition at(item, shape.out_height(), shape.out_width(), shape.channels);
    Pack best;
    Winners winner{};
    HF_LANES(lane) best[lane] = -INFINITY;
    HF_UNROLL for (int tap = 0; tap < 9; ++tap) {
      const int row = 2 * at.row + tap / 3 - 1, column = 2 * at.column + tap % 3 - 1;
      if (row < 0 || row >= shape.height || column < 0 || column >= shape.width) continue;
      const int64_t pixel = (int64_t{at.image} * shape.height + row) * shape.width + column;
      const Pack values = load_pack(x, shape.dtype, pixel * shape.channels + at.channel);
      HF_LANES(lane) {
        const bool wins = values[lane] > best[lane] || values[lane] != values[lane];  // NaN wins, so that it is seen
        best[lane] = wins ? values[lane] : best[lane];
        winner.tap[lane] = wins ? tap : winner.tap[lane];
      }
    }
    store_pack(y, shape.dtype, item * kPack, best);
    winners[item] = winner;
  }
  bool operator==(const MaxPool&) const = default;
};

// dx = the sum of dy + dy_extra over the (at most four) windows that this pixel won. A gather, so no atomics.
struct MaxPoolBackward {
  MaxPoolShape shape;
  const void *dy, *dy_extra;  // dy_extra may be null
  const Winners* winners;
  void* dx;

  HF_HD int64_t items() const { return int64_t{shape.batch} * shape.height * shape.width * shape.channels / kPack; }
  HF_HD void operator()(int64_t item) const {
    const PackPosition at(item, shape.height, shape.width, shape.channels);
    Pack sum{};
    for (int row = at.row / 2; row <= (at.row + 1) / 2 && row < shape.out_height(); ++row) {
      for (int column = at.column / 2; column <= (at.column + 1) / 2 && column < shape.out_width(); ++column) {
        const int tap = (at.row - 2 * row + 1) * 3 + at.column - 2 * column + 1;
        const int64_t pixel = (int64_t{at.image} * shape.out_height() + row) * shape.out_width() + column;
        const int64_t index = pixel * shape.channels + at.channel;
        const Winners winner = winners[index / kPack];
        const Pack first = load_pack(dy, shape.dtype, index);
        const Pack second = dy_extra != nullptr ? load_pack(dy_extra, shape.dtype, index) : Pack{};
        HF_LANES(lane) sum[lane] += winner.tap[lane] == tap ? first[lane] + second[lane] : 0;
      }
    }
    store_pack(dx, shape.dtype, item * kPack, sum);
  }
  bool operator==(const MaxPoolBackward&) const = default;
};

struct MeanPoolShape {
  int batch, pixels, channels;
  DType dtype;  // of the map; its mean is always fp32

  bool operator==(const MeanPoolShape&) const = default;
};

// y[n, c] = the mean over p of x[n, p, c].
struct MeanPool {
  MeanPoolShape shape;
  const void* x;
  float* y;

  HF_HD int64_t items() const { return int64_t{shape.batch} * shape.channels / kPack; }
  HF_HD void operator()(int64_t item) const {
    const PackPosition at(item, 1, 1, shape.channels);
    Pack sum{};
    for (int pixel = 0; pixel < shape.pixels; ++pixel) {
      const int64_t index = (int64_t{at.image} * shape.pixels + pixel) * shape.channels + at.channel;
      const Pack values = load_pack(x, shape.dtype, index);
      HF_LANES(lane) sum[lane] += values[lane];
    }
    HF_LANES(lane) sum[lane] /= shape.pixels;
    store_pack(y + item * kPack, sum);
  }
  bool operator==(const MeanPool&) const = default;
};

// dx[n, p, c] = dy[n, c] / pixels.
struct MeanPoolBackward {
  MeanPoolShape shape;
  const float* dy;
  void* dx;

  HF_HD int64_t items() const { return int64_t{shape.batch} * shape.pixels * shape.channels / kPack; }
  HF_HD void operator()(int64_t item) const {
    const PackPosition at(item, 1, shape.pixels, shape.channels);
    Pack share = load_pack(dy + int64_t{at.image} * shape.channels + at.channel);
    HF_LANES(lane) share[lane] /= shape.pixels;
    store_pack(dx, shape.dtype, item * kPack, share);
  }
  bool operator==(const MeanPoolBackward&) const = default;
};

}  // namespace holdfast::kernels

// Pooling over NHWC maps.
#pragma once

#include <cmath>

#include "kernels/base/kernel.h"

namespace holdfast::kernels {

// A 3x3 window with stride 2 and padding 1.
struct MaxPoolShape {
  int batch, height, width, channels;
  DType dtype;

  HF_HD int out_height() const { return (height + 1) / 2; }
  HF_HD int out_width() const { return (width + 1) / 2; }

  // visit(tap, offset of its pixel in x) for the window of one pixel of y.
  template <class Visit>
  HF_HD void for_taps(int64_t image, int out_row, int out_column, const Visit& visit) const {
    HF_UNROLL for (int tap = 0; tap < 9; ++tap) {
      const int row = 2 * out_row + tap / 3 - 1, column = 2 * out_column + tap % 3 - 1;
      if (row >= 0 && row < height && column >= 0 && column < width)
        visit(tap, ((image * height + row) * width + column) * channels);
    }
  }
  // visit(the tap that it is, offset of the window's pixel in y) for each window that holds one pixel of x.
  template <class Visit>
  HF_HD void for_windows(int64_t image, int row, int column, const Visit& visit) const {
    for (int i = row / 2; i <= (row + 1) / 2 && i < out_height(); ++i) {
      for (int j = column / 2; j <= (column + 1) / 2 && j < out_width(); ++j) {
        visit((row - 2 * i + 1) * 3 + column - 2 * j + 1, ((image * out_height() + i) * out_width() + j) * channels);
      }
    }
  }
  bool operator==(const MaxPoolShape&) const = default;
};

// Where an item, one pixel's pack of channels, lies in a [batch, height, width, channels] map.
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

// y = the window's maximum; the first one in row-major order wins. `winners` holds its tap, 0 to 8.
struct MaxPool {
  MaxPoolShape shape;
  const void* x;
  void* y;
  uint8_t* winners;

  // For a float or a vector of them. The product carries a NaN into `best`, so that it is seen.
  template <class V>
  HF_HD static void compete(V value, float tap, V& best, V& winner) {
    const V larger = (value > best ? value : best) + value * 0.0f;
    winner = larger > best ? V{} + tap : winner;
    best = larger;
  }
  bool operator==(const MaxPool&) const = default;
};

// dx = the sum of dy + dy_extra over the (at most four) windows that this pixel won. A gather, so no atomics.
struct MaxPoolBackward {
  MaxPoolShape shape;
  const void *dy, *dy_extra;  // dy_extra may be null
  const uint8_t* winners;
  void* dx;

  bool operator==(const MaxPoolBackward&) const = default;
};

void run(Cpu& cpu, const MaxPool& kernel);
void run(Cpu& cpu, const MaxPoolBackward& kernel);
void run(Cuda& cuda, const MaxPool& kernel);
void run(Cuda& cuda, const MaxPoolBackward& kernel);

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

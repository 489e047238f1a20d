// What turns images into a transformer's tokens, and picks among those. Widths are multiples of kPack.
#pragma once

#include "kernels/base/kernel.h"

namespace holdfast::kernels {

// y[image, patch row, patch column, (row, column, channel) in the patch] = x[image, row, column, channel].
struct Patches {
  int64_t lines;       // of pixels, in all the images
  int side, per_line;  // a patch's lines, and how many patches a line crosses
  int run_bytes;       // of one line of one patch
  const void* x;
  void* y;

  HF_HD int64_t items() const { return lines * per_line; }
  HF_HD void operator()(int64_t run) const {
    const int64_t line = run / per_line, patch = line / side * per_line + run % per_line;
    memcpy(static_cast<char*>(y) + (patch * side + line % side) * run_bytes,
           static_cast<const char*>(x) + run * run_bytes, run_bytes);
  }
  bool operator==(const Patches&) const = default;
};

// y[image, t] = x[image, first + t] + addend[t], where a token that x lacks is zero. So it cuts a sequence or pads it,
// and each is the other's gradient.
struct TokenWindow {
  int images, x_tokens, y_tokens, first, width;
  const float *x, *addend;  // addend may be null
  float* y;

  HF_HD int64_t items() const { return int64_t{images} * y_tokens * width / kPack; }
  HF_HD void operator()(int64_t item) const {
    const int64_t size = int64_t{y_tokens} * width, image = item * kPack / size, at = item * kPack % size;
    const int64_t x_size = int64_t{x_tokens} * width, x_at = at + int64_t{first} * width;
    Pack sum = x_at >= 0 && x_at < x_size ? load_pack(x + image * x_size + x_at) : Pack{};
    const Pack extra = addend != nullptr ? load_pack(addend + at) : Pack{};
    HF_LANES(lane) sum[lane] += extra[lane];
    store_pack(y + item * kPack, sum);
  }
  bool operator==(const TokenWindow&) const = default;
};

// y[outer, i] = the sum over j of weights[i, j] x[outer, j], for rows of `width` values: one axis of a resampling.
struct MixRows {
  int outer, x_rows, y_rows, width;
  int i_stride, j_stride;  // in weights
  const float *weights, *x;
  float* y;

  HF_HD int64_t items() const { return int64_t{outer} * y_rows * width / kPack; }
  HF_HD void operator()(int64_t item) const {
    const int64_t row = item * kPack / width, column = item * kPack % width;
    const float* own = weights + row % y_rows * i_stride;
    const float* from = x + row / y_rows * x_rows * width + column;
    Pack sum{};
    for (int64_t j = 0; j < x_rows; ++j) {
      const float weight = own[j * j_stride];
      if (weight == 0) continue;
      const Pack values = load_pack(from + j * width);
      HF_LANES(lane) sum[lane] += weight * values[lane];
    }
    store_pack(y + item * kPack, sum);
  }
  bool operator==(const MixRows&) const = default;
};

}  // namespace holdfast::kernels

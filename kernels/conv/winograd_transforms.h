// The passes of a Winograd convolution, which training and prediction share: those that carry maps and filters to and
// from a scheme's positions, a vector of channels at a time, and the products in between.
#pragma once

#include "kernels/conv/convolution.h"
#include "kernels/conv/winograd_schemes.h"
#include "kernels/gemm/gemm.h"

namespace holdfast::kernels::winograd {

constexpr int kPanel = Panels::kWidth;
// Making a strip of U costs about as much as multiplying five tiles by it, so blocks are large even though they then
// spill from L2. On Zen 5, 48 tiles were 8% slower and 192 were 2% faster.
constexpr int kBlockTiles = 96;

inline int64_t tile_count(const ConvolutionShape& shape) {
  return int64_t{shape.batch} * ceil_div(shape.out_height(), kTile) * ceil_div(shape.out_width(), kTile);
}

inline int products_of(const ConvolutionShape& shape) {
  return shape.stride == 1 ? kDense.filter.kRows : kStrided.filter.kRows;
}

// Matrices of one shape, at spacings that keep the same element of each in different cache sets.
struct Stack {
  float* values = nullptr;
  int64_t row_stride, matrix_stride;

  Stack(int64_t rows, int64_t columns)
      : row_stride(columns < 256 ? columns : spread_stride(columns)), matrix_stride(spread_stride(rows * row_stride)) {}
  float* at(int64_t matrix, int64_t row = 0, int64_t column = 0) const {
    return values + matrix * matrix_stride + row * row_stride + column;
  }
  Stack from(int64_t matrix) const {
    Stack rest = *this;
    rest.values = at(matrix);
    return rest;
  }
};

// x or y, or a gradient of one, as tiles see it: through windows that start `margin` before every step-th pixel.
template <class T>
struct Map {
  T* values;
  int height, width, channels, step, margin;
};

template <class T>
Map<T> x_map(const ConvolutionShape& shape, T* x, int margin = 0) {
  return {x, shape.height, shape.width, shape.in_channels, kTile * shape.stride, margin};
}

template <class T>
Map<T> y_map(const ConvolutionShape& shape, T* y) {
  return {y, shape.out_height(), shape.out_width(), shape.out_channels, kTile, 0};
}

// One tile's window onto a map. What lies outside the image reads as zero, and is not written.
template <class T>
class Window {
 public:
  Window(const Map<T>& map, int64_t tile) : map_(map) {
    const int across = ceil_div(map.width, map.step), down = ceil_div(map.height, map.step);
    left_ = tile % across * map.step - map.margin;
    top_ = tile / across % down * map.step - map.margin;
    image_ = tile / across / down;
  }

  void advance() {
    if ((left_ += map_.step) + map_.margin < map_.width) return;
    left_ = -map_.margin;
    if ((top_ += map_.step) + map_.margin < map_.height) return;
    top_ = -map_.margin;
    ++image_;
  }
  bool holds(int i, int j) const {
    return static_cast<unsigned>(top_ + i) < static_cast<unsigned>(map_.height) &&
           static_cast<unsigned>(left_ + j) < static_cast<unsigned>(map_.width);
  }
  T* at(int i, int j) const {
    return map_.values + ((image_ * map_.height + top_ + i) * map_.width + left_ + j) * map_.channels;
  }
  T* nearest(int i, int j) const {
    return at(std::clamp(i, -top_, map_.height - 1 - top_), std::clamp(j, -left_, map_.width - 1 - left_));
  }

 private:
  Map<T> map_;
  int top_, left_;
  int64_t image_;
};

// The matrix along the rows and then the columns: store(i, j, value) from load(i, j). Unrolling the outer loops too
// would gain nothing, since the values in between outnumber the registers.
template <int kOut, int kIn, class Load, class Store>
void along_both_axes(const Matrix<kOut, kIn>& matrix, const Load& load, const Store& store) {
  using V = decltype(load(0, 0));
  std::array<V, kOut> rows[kIn];
  std::array<V, kIn> line;
  _Pragma("GCC unroll 1") for (int i = 0; i < kIn; ++i) {
    HF_UNROLL for (int j = 0; j < kIn; ++j) line[j] = load(i, j);
    rows[i] = matrix(line);
  }
  _Pragma("GCC unroll 1") for (int j = 0; j < kOut; ++j) {
    HF_UNROLL for (int i = 0; i < kIn; ++i) line[i] = rows[i][j];
    const std::array<V, kOut> column = matrix(line);
    HF_UNROLL for (int i = 0; i < kOut; ++i) store(i, j, column[i]);
  }
}

// to[position][tile, channel], for some of a map's tiles and channels.
template <const auto& kMatrix, class T>
void transform(const Cpu& cpu, Map<const T> map, Range tiles, Range channels, Stack to) {
  with_simd(cpu.instructions(), [=]<class S>(S) {
    Window window(map, tiles.begin);
    for (int64_t tile = 0; tile < tiles.size(); ++tile, window.advance()) {
      for (int64_t c = channels.begin; c < channels.end; c += S::kLanes) {
        along_both_axes(
            kMatrix,
            [&](int i, int j) { return window.holds(i, j) ? S::load(window.at(i, j) + c) : typename S::Floats{}; },
            [&](int i, int j, auto value) { S::store(to.at(i * kMatrix.kRows + j, tile, c - channels.begin), value); });
      }
    }
  });
}

struct PlainStore {
  template <class S, class T>
  void operator()(S /*simd*/, T* pixel, int64_t channel, typename S::Floats value) const {
    S::store(pixel + channel, value);
  }
};

template <const auto& kMatrix, class T, class Store = PlainStore>
void transform_back(const Cpu& cpu, Stack from, Range tiles, Range channels, Map<T> map, Store store = {}) {
  with_simd(cpu.instructions(), [=]<class S>(S simd) {
    const Store local = store;  // a copy that no store can alias stays in registers
    Window window(map, tiles.begin);
    for (int64_t tile = 0; tile < tiles.size(); ++tile, window.advance()) {
      for (int64_t c = channels.begin; c < channels.end; c += S::kLanes) {
        along_both_axes(
            kMatrix, [&](int i, int j) { return S::load(from.at(i * kMatrix.kColumns + j, tile, c - channels.begin)); },
            [&](int i, int j, auto value) {
              if (window.holds(i, j)) local(simd, window.at(i, j), c, value);
            });
      }
    }
  });
}

// One row of U's positions, from load(tap). `shares` is that row of the matrix.
template <int kProducts, class Load>
auto filter_row(const Matrix<kProducts, 3>& matrix, const std::array<float, 3>& shares, const Load& load) {
  std::array<decltype(load(0)), 3> line{};
  HF_UNROLL for (int r = 0; r < 3; ++r) {
    if (shares[r] == 0) continue;
    HF_UNROLL for (int s = 0; s < 3; ++s) line[s] += shares[r] * load(3 * r + s);
  }
  return matrix(line);
}

// Row i of U, for `count` consecutive values of each tap.
template <const auto& kFilter>
void make_strip(const Cpu& cpu, Stack taps, int64_t count, int i, Stack strip) {
  with_simd(cpu.instructions(), [=]<class S>(S) {
    const std::array shares = std::to_array(kFilter.at[i]);
    for (int64_t at = 0; at < count; at += S::kLanes) {
      const auto u = filter_row(kFilter, shares, [&](int tap) { return S::load(taps.at(tap, 0, at)); });
      HF_UNROLL for (int j = 0; j < kFilter.kRows; ++j) S::store(strip.at(j, 0, at), u[j]);
    }
  });
}

// The gradient of make_strip, added to the taps or replacing them.
template <const auto& kFilter>
void fold_strip(const Cpu& cpu, Stack strip, int64_t count, int i, Stack taps, bool replace) {
  with_simd(cpu.instructions(), [=]<class S>(S) {
    static constexpr auto kGather = kFilter.transposed();
    const std::array shares = std::to_array(kFilter.at[i]);
    for (int64_t at = 0; at < count; at += S::kLanes) {
      std::array<typename S::Floats, kFilter.kRows> du;
      HF_UNROLL for (int j = 0; j < kFilter.kRows; ++j) du[j] = S::load(strip.at(j, 0, at));
      const auto line = kGather(du);
      HF_UNROLL for (int r = 0; r < 3; ++r) {
        if (!replace && shares[r] == 0) continue;
        HF_UNROLL for (int s = 0; s < 3; ++s) {
          float* sum = taps.at(3 * r + s, 0, at);
          S::store(sum, replace ? shares[r] * line[s] : S::load(sum) + shares[r] * line[s]);
        }
      }
    }
  });
}

// A block of tiles and a panel of filters, at every position: V is [tiles, rows], U [rows, columns] and their product M
// [tiles, columns]. U never exists whole, but only as a strip: `strip_rows` of its rows, at one row of positions.
struct Products {
  int side;  // of the square of positions
  int64_t tiles, rows, columns, strip_rows;
  Stack v, strip, m;
  Prefetcher* ahead = nullptr;

  // M = V U. fill_strip(some rows, i) makes the strip for row i of the positions.
  template <class FillStrip>
  void forward(const Cpu& cpu, const FillStrip& fill_strip) const {
    for_strips([&](Range some, int i) {
      fill_strip(some, i);
      for (int j = 0; j < side; ++j) {
        multiply(cpu.instructions(), {tiles, columns, some.size(), v_at(i * side + j, some),
                                      Panels::row_major(strip.at(j), strip.row_stride), m.at(i * side + j),
                                      m.row_stride, /*accumulate=*/some.begin > 0, ahead});
      }
    });
  }

  // U = V^T M. take_strip(some rows, i) is called as each strip is ready.
  template <class TakeStrip>
  void gradient(const Cpu& cpu, const TakeStrip& take_strip) const {
    for_strips([&](Range some, int i) {
      for (int j = 0; j < side; ++j) {
        multiply(cpu.instructions(), {some.size(), columns, tiles, v_at(i * side + j, some).transposed(),
                                      Panels::row_major(m.at(i * side + j), m.row_stride), strip.at(j),
                                      strip.row_stride, /*accumulate=*/false, ahead});
      }
      take_strip(some, i);
    });
  }

 private:
  MatrixView v_at(int position, Range some) const { return {v.at(position, 0, some.begin), v.row_stride}; }

  template <class Visit>
  void for_strips(const Visit& visit) const {
    for (int64_t first = 0; first < rows; first += strip_rows) {
      for (int i = 0; i < side; ++i) visit(Range{first, std::min(first + strip_rows, rows)}, i);
    }
  }
};

// A scheme's matrices as objects of their own, which templates can name.
template <const auto& kScheme>
struct Parts {
  static constexpr auto kInput = kScheme.input;
  static constexpr auto kFilter = kScheme.filter;
  static constexpr auto kOutput = kScheme.output;
  static constexpr auto kOutputGradient = kScheme.output.transposed();
};

}  // namespace holdfast::kernels::winograd

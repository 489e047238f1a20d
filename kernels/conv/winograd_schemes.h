// Minimal filtering in one dimension (Winograd, 1980; Lavin and Gray, 2016). A scheme is three matrices,
//
//   y = output ((filter g) * (input d))
//
// which turn a window d and three taps g into a tile y with one multiplication per row of `filter`. They are derived
// here, at compile time, from the points at which polynomials are evaluated.
#pragma once

#include <array>

#include "kernels/base/portable.h"

namespace holdfast::kernels::winograd {

constexpr int kTile = 4;  // pixels of y a side

template <int kRowCount, int kColumnCount>
struct Matrix {
  static constexpr int kRows = kRowCount, kColumns = kColumnCount;
  float at[kRows][kColumns] = {};

  constexpr Matrix<kColumns, kRows> transposed() const {
    Matrix<kColumns, kRows> result;
    for (int i = 0; i < kRows * kColumns; ++i) result.at[i % kColumns][i / kColumns] = at[i / kColumns][i % kColumns];
    return result;
  }

  // Once this is inlined the matrix is a constant, so its zeros and ones cost nothing.
  template <class V>
  std::array<V, kRows> operator()(const std::array<V, kColumns>& x) const {
    std::array<V, kRows> y{};
    HF_UNROLL for (int i = 0; i < kRows; ++i) {
      bool started = false;
      HF_UNROLL for (int j = kColumns - 1; j >= 0; --j) {
        if (at[i][j] != 0) y[i] = started ? y[i] + at[i][j] * x[j] : at[i][j] * x[j];
        started = started || at[i][j] != 0;
      }
    }
    return y;
  }
};

template <int kWindow, int kProducts, int kOutputs, int kTaps = 3>
struct Scheme {
  Matrix<kProducts, kWindow> input;
  Matrix<kProducts, kTaps> filter;
  Matrix<kOutputs, kProducts> output;
  int margin = 0;  // how many pixels before its tile a window starts
};

// y[i] = sum over k of g[k] d[i + k], for a tile. It is Toom-Cook multiplication, transposed, at these points and
// infinity.
template <int kTaps>
constexpr auto toom_cook(const std::array<double, kTile + kTaps - 2>& points) {
  constexpr int kProducts = kTile + kTaps - 1, kInfinity = kProducts - 1;
  Scheme<kProducts, kProducts, kTile, kTaps> scheme;
  for (int j = 0; j < kProducts; ++j) {
    double polynomial[kProducts] = {1}, at_own_point = 1;  // the product of (x - p) over the other points
    for (int other = 0; other < kInfinity; ++other) {
      if (other == j) continue;
      for (int k = kInfinity; k >= 0; --k)
        polynomial[k] = (k > 0 ? polynomial[k - 1] : 0) - points[other] * polynomial[k];
      if (j != kInfinity) at_own_point *= points[j] - points[other];
    }
    for (int k = 0; k < kProducts; ++k) scheme.input.at[j][k] = static_cast<float>(polynomial[k]);
    double power = 1;
    for (int k = 0; k < kTile && j != kInfinity; power *= points[j], ++k) {
      scheme.output.at[k][j] = static_cast<float>(power);
      if (k < kTaps) scheme.filter.at[j][k] = static_cast<float>(power / at_own_point);
    }
  }
  scheme.filter.at[kInfinity][kTaps - 1] = scheme.output.at[kTile - 1][kInfinity] = 1;
  return scheme;
}

// Stride 1, in 6 multiplications for 12. These points round several times less than the textbook's +-1 and +-2.
inline constexpr auto kDense = [] {
  auto scheme = toom_cook<3>({0, 0.625, -0.625, 1.5, -1.5});
  scheme.margin = 1;
  return scheme;
}();

// With stride 2, the outer taps meet every other pixel, as a filter of two taps, and the middle tap meets the pixels
// between. That is 5 + 4 multiplications for 12. The spacings say how the two kinds alternate in d and in y.
template <int kWindow, int kOutputs>
constexpr auto two_phase() {
  constexpr int kPairs = kTile + 1, kInSpacing = kWindow > kPairs ? 2 : 1, kOutSpacing = kOutputs / kTile;
  constexpr auto kOuter = toom_cook<2>({0, 1, -1, 0.5});
  Scheme<kWindow, kPairs + kTile, kOutputs> scheme{.margin = kInSpacing - 1};
  for (int j = 0; j < kPairs; ++j) {
    for (int k = 0; k < kPairs; ++k) scheme.input.at[j][k * kInSpacing] = kOuter.input.at[j][k];
    for (int k = 0; k < 2; ++k) scheme.filter.at[j][2 * k] = kOuter.filter.at[j][k];
    for (int i = 0; i < kTile; ++i) scheme.output.at[(i + 1) * kOutSpacing - 1][j] = kOuter.output.at[i][j];
  }
  for (int i = 0; i < kTile; ++i) {
    scheme.input.at[kPairs + i][(i + 1) * kInSpacing - 1] = 1;
    scheme.filter.at[kPairs + i][1] = 1;
    scheme.output.at[i * kOutSpacing][kPairs + i] = 1;
  }
  return scheme;
}

// y[i] = g[0] x[2i - 1] + g[1] x[2i] + g[2] x[2i + 1].
inline constexpr auto kStrided = two_phase<2 * kTile + 1, kTile>();
// Its gradient, with the taps reversed: dx[2i] = g[1] dy[i], and dx[2i + 1] = g[0] dy[i] + g[2] dy[i + 1].
inline constexpr auto kStridedGradient = two_phase<kTile + 1, 2 * kTile>();

}  // namespace holdfast::kernels::winograd

// A few pixels of y by a few vectors of its channels stay in registers from the first tap to the ReLU. x is read in
// place: padding is a row of zeros, and a tap at which every one of the pixels sees only that is left out.
#include "kernels/backend/cpu/cpu.h"
#include "kernels/conv/folded.h"

namespace holdfast::kernels {
namespace {

constexpr int kTileRows = 6, kBlockTiles = 16, kPanel = 4 * kStrip;

struct Pixel {
  int top, left;       // of its patch
  int64_t in_x, in_y;  // of the patch's corner, which may be padding, and of the pixel
};

// Small maps are taken place by place through all the images, so that neighbours see the same padding.
Pixel pixel_at(const ConvolutionShape& shape, int64_t index) {
  const int places = shape.out_height() * shape.out_width();
  const bool by_place = places <= 16;
  const int64_t image = by_place ? index % shape.batch : index / places;
  const auto place = static_cast<int>(by_place ? index / shape.batch : index % places);
  const int top = place / shape.out_width() * shape.stride - shape.pad();
  const int left = place % shape.out_width() * shape.stride - shape.pad();
  return {top, left, ((image * shape.height + top) * shape.width + left) * shape.in_channels,
          (image * places + place) * shape.out_channels};
}

struct Direct {
  FoldedConvolution kernel;
  FoldedFilters filters;
  const float* zeros;

  // Where each pixel finds a tap's channels. False if that is padding for all of them.
  template <int kRows>
  bool find_tap(const Pixel* pixels, int r, int s, const float* (&x)[kRows]) const {
    const ConvolutionShape& shape = kernel.shape;
    const int tap_in_x = (r * shape.width + s) * shape.in_channels;
    bool sees_any = false;
    HF_UNROLL for (int i = 0; i < kRows; ++i) {
      const bool sees = static_cast<unsigned>(pixels[i].top + r) < static_cast<unsigned>(shape.height) &&
                        static_cast<unsigned>(pixels[i].left + s) < static_cast<unsigned>(shape.width);
      x[i] = sees ? static_cast<const float*>(kernel.x) + (pixels[i].in_x + tap_in_x) : zeros;
      sees_any = sees_any || sees;
    }
    return sees_any;
  }

  template <class S, int kRows, int kVectors>
  void convolve_tile(const Pixel* pixels, int64_t column) const {
    const int side = kernel.shape.kernel, channels = kernel.shape.in_channels;
    typename S::Floats sums[kRows][kVectors] = {};
    for (int first = 0; first < channels; first += kChunk) {
      const int64_t end = std::min(first + kChunk, channels);
      for (int r = 0; r < side; ++r) {
        for (int s = 0; s < side; ++s) {
          const float* x[kRows];
          if (!find_tap(pixels, r, s, x)) continue;
          const float* w = filters.at(column, r * side + s, first);
          for (int64_t c = first; c < end; ++c, w += kStrip) {
            typename S::Floats right[kVectors];
            HF_UNROLL for (int j = 0; j < kVectors; ++j) right[j] =
                S::load(w + (filters.at(j * S::kLanes) - filters.values));
            HF_UNROLL for (int i = 0; i < kRows; ++i) {
              HF_UNROLL for (int j = 0; j < kVectors; ++j) sums[i][j] += x[i][c] * right[j];
            }
          }
        }
      }
    }
    HF_UNROLL for (int i = 0; i < kRows; ++i) {
      HF_UNROLL for (int j = 0; j < kVectors; ++j) {
        const int64_t channel = column + j * S::kLanes;
        finish<S>(kernel, pixels[i].in_y + channel, channel, sums[i][j]);
      }
    }
  }

  template <class S, int kVectors>
  void convolve_pixels(const Pixel* pixels, int64_t count, int64_t column) const {
    int64_t i = 0;
    for (; i + kTileRows <= count; i += kTileRows) convolve_tile<S, kTileRows, kVectors>(pixels + i, column);
    for (; i + 4 <= count; i += 4) convolve_tile<S, 4, kVectors>(pixels + i, column);
    for (; i < count; ++i) convolve_tile<S, 1, kVectors>(pixels + i, column);
  }

  template <class S>
  void convolve_block(Range rows, Range columns) const {
    constexpr int kWidest = S::kRegisters / 8;
    Pixel pixels[kBlockTiles * kTileRows];
    for (int64_t i = 0; i < rows.size(); ++i) pixels[i] = pixel_at(kernel.shape, rows.begin + i);
    int64_t column = columns.begin;
    for (; column + kWidest * S::kLanes <= columns.end; column += kWidest * S::kLanes)
      convolve_pixels<S, kWidest>(pixels, rows.size(), column);
    if constexpr (kWidest * S::kLanes > kStrip) {
      for (; column < columns.end; column += S::kLanes) convolve_pixels<S, 1>(pixels, rows.size(), column);
    }
  }
};

}  // namespace

size_t folded_direct_workspace_bytes(const ConvolutionShape& shape) { return shape.in_channels * sizeof(float); }

void run_folded_direct(Cpu& cpu, const FoldedConvolution& kernel) {
  const ConvolutionShape& shape = kernel.shape;
  auto* zeros = reinterpret_cast<float*>(cpu.workspace);
  std::fill_n(zeros, shape.in_channels, 0.0f);
  const Range tiles{0, ceil_div(shape.out_pixels(), kTileRows)};
  const int64_t panels = ceil_div(shape.out_channels, kPanel);
  int64_t blocks = ceil_div(tiles.size(), kBlockTiles);
  while (blocks * panels % cpu.threads() != 0 && blocks < tiles.size()) ++blocks;  // so that threads end together

  cpu.for_ranges(blocks * panels, tiles.size() / blocks * kTileRows * shape.patch_size(), [&]<class S>(S, Range own) {
    const Direct direct{kernel, FoldedFilters(kernel), zeros};
    for (int64_t item = own.begin; item < own.end; ++item) {
      const Range block = tiles.part(item / panels, blocks);
      const int64_t column = item % panels * kPanel;
      direct.convolve_block<S>({block.begin * kTileRows, std::min(block.end * kTileRows, shape.out_pixels())},
                               {column, std::min<int64_t>(column + kPanel, shape.out_channels)});
    }
  });
}

}  // namespace holdfast::kernels

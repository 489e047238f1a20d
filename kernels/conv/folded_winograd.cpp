// The forward pass of winograd.cpp, for filters that are already laid out. Their transform U is still made as it is
// used, because reading its four times as many bytes from memory would take longer. With many tiles that is a strip at
// a time, as in training. With few, which is most of one image's work, U never leaves the registers.
#include "kernels/conv/folded.h"
#include "kernels/conv/winograd.h"
#include "kernels/conv/winograd_transforms.h"

namespace holdfast::kernels {
namespace {

using namespace winograd;

constexpr int kSide = kDense.filter.kRows, kPositions = kSide * kSide, kStripRows = 128;

// Row j of the filter transform is factor(j) [1, p, p^2], or [0, 0, 1] at infinity. The factor can wait for the sums,
// and the rows of p and -p share half of what is left.
constexpr float factor(int j) { return kDense.filter.at[j][j == kSide - 1 ? 2 : 0]; }

template <class V>
V evaluate(int j, V first, V second, V third) {
  const float point = kDense.filter.at[j][1] / factor(j);
  return j == kSide - 1 ? third : point == 0 ? first : first + point * point * third + point * second;
}

// [tile, position, channel] for a chunk of channels or a strip of filters, which puts all that one step of the loop
// below reads at fixed distances.
Stack by_tile(float* values) {
  static_assert(kChunk == kStrip);
  Stack stack(1, kStrip);
  stack.values = values;
  stack.row_stride = kPositions * kStrip;
  stack.matrix_stride = kStrip;
  return stack;
}

// m = v u for one strip of filters. v is a by_tile() stack for each chunk of channels.
struct FewTiles {
  // This many chunks of the strip stay in L1 for all six rows of positions, while the next are fetched.
  static constexpr int kChunksAtOnce = 2, kTapStride = kChunk * kStrip, kChunkStride = 9 * kTapStride;
  static constexpr int kFloatsAhead = kChunksAtOnce * kChunkStride;

  const float *filters, *v;
  float* m;
  int64_t tiles, chunks;

  template <class S, int kTiles, int kRow>
  void multiply_row(Range some_chunks, int64_t tile, int lane) const {
    using V = typename S::Floats;
    V sums[kTiles][kSide] = {};
    for (int64_t chunk = some_chunks.begin; chunk < some_chunks.end; ++chunk) {
      const float* g = filters + chunk * kChunkStride + lane;
      const float* ahead = g + kFloatsAhead + kRow * kChunkStride / kSide;
      const float* left = v + ((chunk * tiles + tile) * kPositions + kRow * kSide) * kChunk;
      _Pragma("GCC unroll 1") for (int c = 0; c < kChunk; ++c, g += kStrip, ahead += kChunkStride / kSide / kChunk) {
        __builtin_prefetch(ahead);
        __builtin_prefetch(ahead + kStrip);
        V line[3];
        HF_UNROLL for (int s = 0; s < 3; ++s) {
          line[s] = evaluate(kRow, S::load(g + s * kTapStride), S::load(g + (3 + s) * kTapStride),
                             S::load(g + (6 + s) * kTapStride));
        }
        HF_UNROLL for (int j = 0; j < kSide; ++j) {
          const V u = evaluate(j, line[0], line[1], line[2]);
          HF_UNROLL for (int t = 0; t < kTiles; ++t) sums[t][j] += left[(t * kPositions + j) * kChunk + c] * u;
        }
      }
    }
    HF_UNROLL for (int t = 0; t < kTiles; ++t) {
      HF_UNROLL for (int j = 0; j < kSide; ++j) {
        float* sum = m + ((tile + t) * kPositions + kRow * kSide + j) * kStrip + lane;
        S::store(sum, S::load(sum) + factor(kRow) * factor(j) * sums[t][j]);
      }
    }
  }

  template <class S, int kTiles, int... kRow>
  void multiply_rows(Range some_chunks, int64_t tile, std::integer_sequence<int, kRow...> /*rows*/) const {
    for (int lane = 0; lane < kStrip; lane += S::kLanes) (multiply_row<S, kTiles, kRow>(some_chunks, tile, lane), ...);
  }

  template <class S>
  void multiply() const {
    constexpr int kGroup = S::kRegisters / 8;
    constexpr std::make_integer_sequence<int, kSide> kRows;
    std::fill_n(m, tiles * kPositions * kStrip, 0.0f);
    for (int64_t first = 0; first < chunks; first += kChunksAtOnce) {
      const Range some{first, std::min(first + kChunksAtOnce, chunks)};
      int64_t tile = 0;
      for (; tile + kGroup <= tiles; tile += kGroup) multiply_rows<S, kGroup>(some, tile, kRows);
      for (; tile < tiles; ++tile) multiply_rows<S, 1>(some, tile, kRows);
    }
  }
};

class FoldedWinograd {
 public:
  FoldedWinograd(WorkspaceAllocator& allocator, const Cpu& cpu, const FoldedConvolution& kernel)
      : cpu_(cpu),
        kernel_(kernel),
        shape_(kernel.shape),
        filters_(kernel),
        tiles_(tile_count(shape_)),
        products_(products_of(shape_)),
        tile_parts_(best_tile_parts()),
        strip_parts_(std::min(cpu.threads() / tile_parts_, strips())),
        block_tiles_(std::min<int64_t>(kBlockTiles, ceil_div(tiles_, tile_parts_))),
        strip_(kStripRows, kPanel),
        v_(block_tiles_, shape_.in_channels),
        m_(block_tiles_, kPanel) {
    const int parts = tile_parts_ * strip_parts_;
    strip_.values = allocator.floats(parts * products_ * strip_.matrix_stride);
    v_.values = allocator.floats(parts * products_ * products_ * v_.matrix_stride);
    m_.values = allocator.floats(parts * products_ * products_ * m_.matrix_stride);
  }

  void run() const {
    cpu_.for_parts(tile_parts_ * strip_parts_, [&](int part) {
      const Range tiles = Range{0, tiles_}.part(part / strip_parts_, tile_parts_);
      const Range own = Range{0, strips()}.part(part % strip_parts_, strip_parts_);
      const int64_t blocks = ceil_div(tiles.size(), block_tiles_);
      for (int64_t i = 0; i < blocks; ++i) {
        const Block block{tiles.part(i, blocks),
                          {own.begin * kStrip, own.end * kStrip},
                          strip_.from(part * products_),
                          v_.from(part * products_ * products_),
                          m_.from(part * products_ * products_)};
        if (shape_.stride > 1) {
          with_strips<kStrided>(block);
        } else {
          has_few_tiles() ? in_registers(block) : with_strips<kDense>(block);
        }
      }
    });
  }

 private:
  struct Block {
    Range tiles, columns;
    Stack strip, v, m;
  };

  int strips() const { return shape_.out_channels / kStrip; }

  // With only 16 registers, fewer tiles share each value of U.
  bool has_few_tiles() const { return block_tiles_ <= (cpu_.instructions() == InstructionSet::avx512 ? 16 : 4); }

  // Threads that split the tiles each make all of U, at the cost of about 6 tiles. Those that split the filters each
  // transform all of x, at the cost of about 12 filters.
  int best_tile_parts() const {
    const auto cost = [&](int parts) {
      const int64_t tiles = ceil_div(tiles_, parts), filters = ceil_div(strips(), cpu_.threads() / parts) * kStrip;
      return (tiles + 6 * ceil_div(tiles, kBlockTiles)) * filters + 12 * tiles;
    };
    int best = 1;
    for (int parts = 2; parts <= std::min<int64_t>(cpu_.threads(), tiles_); ++parts) {
      if (cost(parts) < cost(best)) best = parts;
    }
    return best;
  }

  Map<const float> x() const { return x_map(shape_, static_cast<const float*>(kernel_.x), shape_.pad()); }

  template <const auto& kScheme>
  void write_y(Stack m, Range tiles, Range columns) const {
    auto* y = static_cast<float*>(kernel_.y);
    transform_back<Parts<kScheme>::kOutput>(cpu_, m, tiles, columns, y_map(shape_, y),
                                            [kernel = kernel_, y]<class S>(S, float* pixel, int64_t channel, auto sum) {
                                              finish<S>(kernel, pixel - y + channel, channel, sum);
                                            });
  }

  void in_registers(const Block& block) const {
    for (int c = 0; c < shape_.in_channels; c += kChunk) {
      transform<Parts<kDense>::kInput>(cpu_, x(), block.tiles, {c, c + kChunk},
                                       by_tile(block.v.values + c * block.tiles.size() * kPositions));
    }
    for (int64_t column = block.columns.begin; column < block.columns.end; column += kStrip) {
      const FewTiles products{filters_.at(column), block.v.values, block.m.values, block.tiles.size(),
                              shape_.in_channels / kChunk};
      with_simd(cpu_.instructions(), [=]<class S>(S) { FewTiles(products).multiply<S>(); });
      write_y<kDense>(by_tile(block.m.values), block.tiles, {column, column + kStrip});
    }
  }

  template <const auto& kScheme>
  void with_strips(const Block& block) const {
    transform<Parts<kScheme>::kInput>(cpu_, x(), block.tiles, {0, shape_.in_channels}, block.v);
    for (int64_t column = block.columns.begin; column < block.columns.end; column += kPanel) {
      const Range columns = block.columns.intersect({column, column + kPanel});
      const Products products{
          products_, block.tiles.size(), shape_.in_channels, columns.size(), kStripRows, block.v, block.strip, block.m};
      products.forward(cpu_,
                       [&](Range rows, int i) { make_panel<Parts<kScheme>::kFilter>(rows, columns, i, block.strip); });
      write_y<kScheme>(block.m, block.tiles, columns);
    }
  }

  // Row i of U's positions, as to[j][channel, filter].
  template <const auto& kFilter>
  void make_panel(Range channels, Range columns, int i, Stack to) const {
    with_simd(cpu_.instructions(), [=, filters = filters_]<class S>(S) {
      const std::array shares = std::to_array(kFilter.at[i]);
      for (int64_t c = 0; c < channels.size(); ++c) {
        for (int64_t k = 0; k < columns.size(); k += S::kLanes) {
          const float* g = filters.at(columns.begin + k, 0, channels.begin + c);
          const auto u =
              filter_row(kFilter, shares, [&](int tap) { return S::load(g + tap * filters.layout.tap_stride); });
          HF_UNROLL for (int j = 0; j < kFilter.kRows; ++j) S::store(to.at(j, c, k), u[j]);
        }
      }
    });
  }

  const Cpu& cpu_;
  FoldedConvolution kernel_;
  ConvolutionShape shape_;
  FoldedFilters filters_;
  int64_t tiles_;
  int products_, tile_parts_, strip_parts_;
  int64_t block_tiles_;
  Stack strip_, v_, m_;  // per thread: one row of U's positions, x transformed, and their products
};

}  // namespace

bool suits_folded_winograd(const ConvolutionShape& shape) {
  if (shape.stride > 1) return suits_winograd(shape);
  // On smaller maps a direct convolution leaves out the padding, and with it most of the work.
  return shape.kernel == 3 && shape.in_channels % kChunk == 0 && std::min(shape.height, shape.width) > 2;
}

size_t folded_winograd_workspace_bytes(const Cpu& cpu, const ConvolutionShape& shape) {
  return workspace_bytes_of<FoldedWinograd>(cpu, FoldedConvolution{shape});
}

void run_folded_winograd(Cpu& cpu, const FoldedConvolution& kernel) {
  WorkspaceAllocator allocator(cpu.workspace);
  FoldedWinograd(allocator, cpu, kernel).run();
}

}  // namespace holdfast::kernels

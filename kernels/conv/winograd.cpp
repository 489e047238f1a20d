// A scheme of winograd_schemes.h along both axes. With V the transform of each window of x, U that of each filter, and
// Z the transposed output transform of each tile of dy, there is one matrix product at each position (36, or 81):
//
//   y = output(V[tile, in] U[in, out])             dg = filter^T(Z[tile, out]^T V[tile, in])
//
// and dx is a forward pass on dy, with the filters turned half a circle and their channels swapped.
//
// A thread takes a block of tiles from x to y while it is in cache. U is at least four times the size of the filters
// (38 MB in ResNet-18's last stage), so it never exists whole: one row of positions is made for a strip of channels
// just before the products that use it, and dU is folded into dg in the same strips. Arithmetic is fp32, also for bf16
// maps.
#include "kernels/conv/winograd.h"

#include "kernels/conv/convolution_pass.h"
#include "kernels/conv/winograd_transforms.h"

namespace holdfast::kernels {
namespace {

using namespace winograd;

constexpr int kTaps = 9, kStripRows = 256;

class Winograd {
 public:
  Winograd(WorkspaceAllocator& allocator, const Cpu& cpu, const ConvolutionTask& task)
      : cpu_(cpu),
        shape_(task.shape),
        products_(products_of(shape_)),
        rows_(task.pass == ConvolutionPass::forward ? shape_.in_channels : shape_.out_channels),
        columns_(task.pass == ConvolutionPass::forward ? shape_.out_channels : shape_.in_channels),
        panel_width_(std::min(kPanel, columns_)),
        tiles_(tile_count(shape_)),
        filters_(rows_, panel_width_),
        strip_(std::min(rows_, kStripRows), panel_width_),
        of_rows_(std::min<int64_t>(kBlockTiles, tiles_), rows_),
        of_columns_(std::min<int64_t>(kBlockTiles, tiles_), panel_width_) {
    // With too few tiles to go round, threads share a block and split its panels.
    for (int parts = 1; parts <= std::min(cpu.threads(), panels()); ++parts) {
      if (cpu.threads() % parts == 0 && tiles_ / (cpu.threads() / panel_parts_) < kBlockTiles) panel_parts_ = parts;
    }
    tile_parts_ = static_cast<int>(std::min<int64_t>(cpu.threads() / panel_parts_, ceil_div(tiles_, 12)));
    const int parts = tile_parts_ * panel_parts_,
              copies = task.pass == ConvolutionPass::weight_gradient ? tile_parts_ : 1;
    filters_.values = allocator.floats(copies * panels() * kTaps * filters_.matrix_stride);
    strip_.values = allocator.floats(parts * products_ * strip_.matrix_stride);
    of_rows_.values = allocator.floats(parts * positions() * of_rows_.matrix_stride);
    of_columns_.values = allocator.floats(parts * positions() * of_columns_.matrix_stride);
  }

  template <class T>
  void forward(const T* x, const float* w, T* y) const {
    pack_filters([&](int tap) { return MatrixView{w + tap * rows_, 1, kTaps * rows_}; });
    if (shape_.stride == 1) return correlate<kDense>(x_map(shape_, x), y_map(shape_, y));
    correlate<kStrided>(x_map(shape_, x), y_map(shape_, y));
  }

  template <class T>
  void data_gradient(const T* dy, const float* w, T* dx) const {
    pack_filters([&](int tap) { return MatrixView{w + (kTaps - 1 - tap) * columns_, kTaps * columns_}; });
    if (shape_.stride == 1) return correlate<kDense>(y_map(shape_, dy), x_map(shape_, dx));
    correlate<kStridedGradient>(y_map(shape_, dy), x_map(shape_, dx));
  }

  template <class T>
  void weight_gradient(const T* x, const T* dy, float* dw) const {
    const Map<const T> of_x = x_map(shape_, x), of_dy = y_map(shape_, dy);
    shape_.stride == 1 ? sum_gradients<kDense>(of_x, of_dy) : sum_gradients<kStrided>(of_x, of_dy);
    unpack_gradients(dw);
  }

 private:
  // What one thread works on at a time, and its scratch.
  struct Block {
    Range tiles, next_tiles, panels;
    int tile_part;
    bool is_first;
    Stack strip, of_rows, of_columns;
  };

  int positions() const { return products_ * products_; }
  int panels() const { return ceil_div(columns_, kPanel); }
  Range columns_of(int64_t panel) const { return Range{panel * kPanel, (panel + 1) * kPanel}.intersect({0, columns_}); }
  Stack taps_of(int64_t panel, int64_t first_row, int copy = 0) const {
    Stack taps = filters_.from((copy * panels() + panel) * kTaps);
    taps.values = taps.at(0, first_row);
    return taps;
  }
  Products products_for(const Block& block, int64_t panel, Prefetcher& ahead) const {
    return {products_,   block.tiles.size(), rows_, columns_of(panel).size(), kStripRows, block.of_rows,
            block.strip, block.of_columns,   &ahead};
  }

  template <const auto& kScheme, class T>
  void correlate(Map<const T> from, Map<T> to) const {
    using Matrices = Parts<kScheme>;
    from.margin = kScheme.margin;
    for_blocks([&](const Block& block) {
      transform<Matrices::kInput>(cpu_, from, block.tiles, {0, rows_}, block.of_rows);
      Prefetcher ahead = prefetcher(block, from, block.next_tiles, to, block.tiles);
      for (int64_t panel = block.panels.begin; panel < block.panels.end; ++panel) {
        products_for(block, panel, ahead).forward(cpu_, [&](Range rows, int i) {
          make_strip<Matrices::kFilter>(cpu_, taps_of(panel, rows.begin), rows.size() * panel_width_, i, block.strip);
        });
        transform_back<Matrices::kOutput>(cpu_, block.of_columns, block.tiles, columns_of(panel), to);
      }
    });
  }

  template <const auto& kScheme, class T>
  void sum_gradients(Map<const T> x, Map<const T> dy) const {
    using Matrices = Parts<kScheme>;
    x.margin = kScheme.margin;
    for_blocks([&](const Block& block) {
      transform<Matrices::kOutputGradient>(cpu_, dy, block.tiles, {0, rows_}, block.of_rows);
      Prefetcher ahead = prefetcher(block, dy, block.next_tiles, x, block.next_tiles);
      for (int64_t panel = block.panels.begin; panel < block.panels.end; ++panel) {
        transform<Matrices::kInput>(cpu_, x, block.tiles, columns_of(panel), block.of_columns);
        products_for(block, panel, ahead).gradient(cpu_, [&](Range rows, int i) {
          fold_strip<Matrices::kFilter>(cpu_, block.strip, rows.size() * panel_width_, i,
                                        taps_of(panel, rows.begin, block.tile_part), block.is_first && i == 0);
        });
      }
    });
  }

  template <class Visit>
  void for_blocks(const Visit& visit) const {
    cpu_.for_parts(tile_parts_ * panel_parts_, [&](int part) {
      const Range tiles = Range{0, tiles_}.part(part / panel_parts_, tile_parts_);
      for (int64_t first = tiles.begin, end = 0; first < tiles.end; first = end) {
        end = first + kBlockTiles;
        visit(Block{tiles.intersect({first, end}), tiles.intersect({end, end + kBlockTiles}),
                    Range{0, panels()}.part(part % panel_parts_, panel_parts_), part / panel_parts_,
                    first == tiles.begin, strip_.from(part * products_), of_rows_.from(part * positions()),
                    of_columns_.from(part * positions())});
      }
    });
  }

  // For these tiles of two maps, over the block's products.
  template <class First, class Second>
  Prefetcher prefetcher(const Block& block, Map<First> first, Range first_tiles, Map<Second> second,
                        Range second_tiles) const {
    Prefetcher ahead(positions() * block.tiles.size() * rows_ * block.panels.size() * panel_width_);
    const auto add = [&](const auto& map, Range tiles) {
      if (tiles.empty()) return;
      ahead.add(Window(map, tiles.begin).nearest(0, 0),
                Window(map, tiles.end - 1).nearest(map.step, map.step) + map.channels);
    };
    add(second, second_tiles);
    add(first, first_tiles);
    return ahead;
  }

  template <class MatrixOfTap>
  void pack_filters(const MatrixOfTap& matrix_of) const {
    const int parts = cpu_.threads_for(shape_.w_size());
    cpu_.for_parts(parts, [&](int part) {
      const Range own = Range{0, panels() * kTaps}.part(part, parts);
      for (int64_t i = own.begin; i < own.end; ++i) {
        const Range columns = columns_of(i / kTaps);
        pack_columns(cpu_.instructions(), matrix_of(i % kTaps).from(0, columns.begin), rows_, {0, columns.size()},
                     Panels::row_major(filters_.at(i), panel_width_));
      }
    });
  }

  void unpack_gradients(float* dw) const {
    cpu_.for_ranges(rows_, kTaps * columns_, [&]<class S>(S, Range rows) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        for (int tap = 0; tap < kTaps; ++tap) {
          for (int column = 0; column < columns_; column += S::kLanes) {
            typename S::Floats sum{};
            for (int copy = 0; copy < tile_parts_; ++copy)
              sum += S::load(taps_of(column / kPanel, row, copy).at(tap, 0, column % kPanel));
            S::store(dw + (row * kTaps + tap) * columns_ + column, sum);
          }
        }
      }
    });
  }

  const Cpu& cpu_;
  ConvolutionShape shape_;
  int products_;
  // Filters are held as a matrix per tap, in panels. Its columns are the channels that vectors run along.
  int rows_, columns_, panel_width_;
  int64_t tiles_;
  int tile_parts_, panel_parts_ = 1;
  Stack filters_;               // [copy, panel, tap][row, column]: g, or each tile part's sum of dg
  Stack strip_;                 // per thread, [j][row, column]: one row of U or dU
  Stack of_rows_, of_columns_;  // per thread, [position][tile, channel]: V and V U, or Z and V
};

}  // namespace

bool suits_winograd(const ConvolutionShape& shape) {
  if (shape.kernel != 3 || shape.in_channels % kColumnMultiple != 0 || shape.out_channels % kColumnMultiple != 0)
    return false;
  // With stride 2 fewer multiplications are saved, and in a narrow layer the transforms would eat them.
  if (shape.stride > 2 || (shape.stride == 2 && shape.in_channels < 32)) return false;
  // Making U costs about six tiles' products, and the other transforms a third more.
  const int64_t products = (tile_count(shape) + 6) * products_of(shape) * products_of(shape);
  return products * 4 / 3 < shape.out_pixels() * kTaps;
}

size_t winograd_workspace_bytes(const Cpu& cpu, const ConvolutionTask& task) {
  return workspace_bytes_of<Winograd>(cpu, task);
}

void run_winograd(Cpu& cpu, const Convolution& convolution) {
  WorkspaceAllocator allocator(cpu.workspace);
  run_pass(Winograd(allocator, cpu, convolution.task), convolution);
}

}  // namespace holdfast::kernels

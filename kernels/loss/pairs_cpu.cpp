// The pair losses on the CPU, a square tile of pairs at a time: a matrix product gives the tile's dot products, the
// loss turns them into weights in place, and two more products add those to the pulls of both blocks of rows. So each
// pair is met once, not once from either side.
//
// The two forms differ only for a loss with a softmax, which meets every pair twice: the small form keeps the tiles in
// between, and the tiled one computes them again.
#include <numeric>

#include "kernels/gemm/gemm.h"
#include "kernels/loss/pair_rows.h"
#include "kernels/loss/simd_group.h"

namespace holdfast::kernels {
namespace {

constexpr int kWideBlock = 128;  // a tile and the rows that it touches then stay in L2
constexpr int kKeptRows = 2048;  // up to here the tiles, 10 MB, come back from cache faster than they are computed

// Two blocks of rows, first <= second.
struct Tile {
  int first, second;

  bool is_diagonal() const { return first == second; }
  int64_t number() const { return int64_t{second} * (second + 1) / 2 + first; }
};

// Every tile once, in rounds, as in a tournament. No block appears twice in a round, so its tiles can run side by side,
// and each row's sums are made in one order however many threads there are.
struct Tournament {
  int blocks;

  int circle() const { return (blocks - 1) | 1; }
  int rounds() const { return blocks == 1 ? 1 : circle() + 1; }
  int tiles_in(int round) const { return round == 0 ? blocks : blocks / 2; }
  Tile tile(int round, int index) const {
    if (round == 0) return {index, index};
    const int centre = round - 1, distance = index + blocks % 2;
    if (distance == 0) return {centre, blocks - 1};
    const int a = (centre + distance) % circle(), b = (centre - distance + circle()) % circle();
    return {std::min(a, b), std::max(a, b)};
  }
};

template <class S>
typename S::Floats broadcast(const float* value) {  // as bits, which a label needs
  return reinterpret_cast<typename S::Floats>(typename S::Words{} + bits_of(*value));
}

template <class Kernel>
class TiledLoss {
 public:
  TiledLoss(WorkspaceAllocator& allocator, const Cpu& cpu, const Kernel& kernel)
      : cpu_(cpu),
        rows_(allocator, kernel, round_up(kernel.rows, kColumnMultiple), spread_stride(kernel.columns)),
        block_(std::min(rows_.padded_rows(), kernel.rows >= 2 * kWideBlock * cpu.threads() ? kWideBlock : 64)),
        tournament_{ceil_div(kernel.rows, block_)},
        tile_stride_(spread_stride(block_)),
        tile_floats_(block_ * tile_stride_),
        threads_(std::min(tournament_.blocks, cpu.threads_for(int64_t{kernel.rows} * kernel.rows))),
        thread_floats_(kHeads * tile_floats_ +
                       Panels::packed_floats(std::max<int64_t>(kernel.columns, block_), block_)),
        of_threads_(allocator.floats(threads_ * thread_floats_)),
        losses_(reinterpret_cast<double*>(allocator.floats(2 * kernel.rows))) {
    for (float*& units : units_) units = allocator.floats(kernel.rows * rows_.stride());
    if (!Kernel::kHasSoftmax) return;
    for (float*& field : neighbours_) field = allocator.floats(rows_.padded_rows());
    keeps_tiles_ = kernel.form == PairForm::small || (kernel.form == PairForm::automatic && kernel.rows <= kKeptRows);
    if (keeps_tiles_) kept_ = allocator.floats(Tile{0, tournament_.blocks}.number() * tile_floats_);
  }

  void run() const {
    start_rows();
    if constexpr (Kernel::kHasSoftmax) {
      for_each_tile([&](Tile tile, const Scratch& scratch) {
        compute_dots(tile, scratch);
        meet_neighbours(tile, scratch);
      });
      for (int i = 0; i < kernel().rows; ++i)
        rows_.resolve_defaults(i, {neighbours_[0][i], neighbours_[1][i], neighbours_[2][i]});
    }
    for_each_tile([&](Tile tile, const Scratch& scratch) {
      if (!keeps_tiles_) compute_dots(tile, scratch);
      with_simd(cpu_.instructions(), [&]<class S>(S) { weigh<S>(tile, scratch); });
      add_pulls(tile, scratch);
    });
    cpu_.for_ranges(kernel().rows, kernel().columns, [&]<class S>(S, Range rows) {
      for (int i = rows.begin; i < rows.end; ++i) losses_[i] += rows_.finish(SimdGroup<S>(kernel().columns), i);
    });
    *kernel().loss = static_cast<float>(std::reduce(losses_, losses_ + kernel().rows) * kernel().loss_scale());
  }

 private:
  static constexpr int kHeads = Kernel::kHeads;

  struct Scratch {
    float *tiles, *packed;  // the heads' tiles are tile_floats_ apart
  };

  const Kernel& kernel() const { return rows_.kernel(); }
  Range rows_of(int block) const { return Range{block * block_, (block + 1) * block_}.intersect({0, kernel().rows}); }
  float* unit(int head, int64_t i) const { return units_[head] + i * rows_.stride(); }

  void start_rows() const {
    cpu_.for_ranges(rows_.padded_rows(), kernel().columns, [&]<class S>(S, Range rows) {
      for (int i = rows.begin; i < rows.end; ++i) {
        for (int head = 0; head < kHeads && i < kernel().rows; ++head) {
          std::fill_n(rows_.pull(head, i), rows_.stride(), 0.0f);
          std::fill_n(unit(head, i) + (kernel().columns - 1) / kColumnMultiple * kColumnMultiple, kColumnMultiple,
                      0.0f);
        }
        rows_.normalize(SimdGroup<S>(kernel().columns), i, [&](int head) { return unit(head, i); });
      }
    });
    std::fill_n(losses_, kernel().rows, 0.0);
  }

  template <class Body>
  void for_each_tile(const Body& body) const {
    const auto play = [&](int round, int thread, int threads) {
      float* own = of_threads_ + thread * thread_floats_;
      const Range tiles = Range{0, tournament_.tiles_in(round)}.part(thread, threads);
      for (int index = tiles.begin; index < tiles.end; ++index) {
        const Tile tile = tournament_.tile(round, index);
        body(tile, Scratch{keeps_tiles_ ? kept_ + tile.number() * tile_floats_ : own, own + kHeads * tile_floats_});
      }
    };
    if (threads_ == 1) {
      for (int round = 0; round < tournament_.rounds(); ++round) play(round, 0, 1);
      return;
    }
#pragma omp parallel num_threads(cpu_.threads())
    for (int round = 0; round < tournament_.rounds(); ++round) {
#pragma omp for schedule(static)
      for (int thread = 0; thread < threads_; ++thread) play(round, thread, threads_);
    }
  }

  void compute_dots(Tile tile, const Scratch& scratch) const {
    const Range first = rows_of(tile.first), second = rows_of(tile.second);
    const int64_t width = round_up(second.size(), kColumnMultiple), depth = kernel().columns;
    const Panels packed = Panels::packed(scratch.packed, depth, second.size());
    for (int head = 0; head < kHeads; ++head) {
      float* dots = scratch.tiles + head * tile_floats_;
      pack_columns(cpu_.instructions(), MatrixView{unit(head, second.begin), rows_.stride()}.transposed(), depth,
                   {0, second.size()}, packed);
      multiply(cpu_.instructions(),
               {first.size(), width, depth, {unit(head, first.begin), rows_.stride()}, packed, dots, tile_stride_});
      for (int64_t i = 0; i < first.size(); ++i, dots += tile_stride_) {
        std::fill(dots + second.size(), dots + width, kNoPair);
        if (tile.is_diagonal()) dots[i] = kNoPair;
      }
    }
  }

  // Sums run down the columns, where they need no shuffles; so the first block's rows take the tile's transpose.
  void meet_neighbours(Tile tile, const Scratch& scratch) const {
    const Range first = rows_of(tile.first), second = rows_of(tile.second);
    meet_down_columns(Panels::row_major(scratch.tiles, tile_stride_), first, second);
    if (tile.is_diagonal()) return;
    const Panels turned = Panels::packed(scratch.packed, second.size(), first.size());
    pack_columns(cpu_.instructions(), MatrixView{scratch.tiles, tile_stride_}.transposed(), second.size(),
                 {0, first.size()}, turned);
    meet_down_columns(turned, second, first);
  }

  void meet_down_columns(const Panels& dots, Range others, Range own) const {
    with_simd(cpu_.instructions(), [&]<class S>(S) {
      using V = typename S::Floats;
      const auto load = [](const float* values) { return S::load(values); };
      const float inverse_temperature = kernel().inverse_temperature;
      for (int j = own.begin; j < own.end; j += S::kLanes) {
        const float* column = dots.at(0, j - own.begin);
        Neighbours<V> met;
        for (int i = 0; i < others.size(); ++i) met.max = larger_of(met.max, load(column + i * dots.row_stride));
        const V labels = rows_.anchor(j, load).label;
        for (int i = others.begin; i < others.end; ++i, column += dots.row_stride) {
          met.add(load(column), labels, rows_.anchor(i, broadcast<S>).label, inverse_temperature);
        }
        if (others != own) {  // the diagonal tile comes first
          met.merge({load(neighbours_[0] + j), load(neighbours_[1] + j), load(neighbours_[2] + j)},
                    inverse_temperature);
        }
        S::store(neighbours_[0] + j, met.max);
        S::store(neighbours_[1] + j, met.sum);
        S::store(neighbours_[2] + j, met.positives);
      }
    });
  }

  template <class S>
  void weigh(Tile tile, const Scratch& scratch) const {
    using V = typename S::Floats;
    const PairRows<Kernel> rows = rows_;  // a copy that no store can alias stays in registers
    const Range first = rows_of(tile.first), second = rows_of(tile.second);
    double loss = 0;
    for (int j = second.begin; j < second.end; j += S::kLanes) {
      const Anchor<V> anchors = rows.anchor(j, [](const float* values) { return S::load(values); });
      V sum{}, close_pairs{}, is_close[kWideBlock];
      float* at = scratch.tiles + (j - second.begin);
      for (int i = first.begin; i < first.end; ++i, at += tile_stride_) {
        V dots[kHeads];
        HF_UNROLL for (int head = 0; head < kHeads; ++head) dots[head] = S::load(at + head * tile_floats_);
        const auto terms = rows.kernel().weigh(dots, rows.anchor(i, broadcast<S>), anchors);
        HF_UNROLL for (int head = 0; head < kHeads; ++head) S::store(at + head * tile_floats_, terms.weights[head]);
        sum += terms.loss;
        close_pairs += is_close[i - first.begin] = terms.is_close;
      }
      loss += sum_of_lanes(sum);
      if constexpr (!Kernel::kHasSoftmax) {
        if (sum_of_lanes(close_pairs) == 0) continue;
        for (int i = first.begin; i < first.end; ++i) {
          for (int lane = 0; lane < S::kLanes; ++lane) {
            if (is_close[i - first.begin][lane] == 0) continue;
            loss += rows.close_pair(SimdGroup<S>(kernel().columns), i, j + lane, 0, !tile.is_diagonal());
          }
        }
      }
    }
    losses_[first.begin] += tile.is_diagonal() ? loss : 2 * loss;
  }

  void add_pulls(Tile tile, const Scratch& scratch) const {
    const auto add = [&](int head, MatrixView weights, Range to, Range from) {
      multiply(cpu_.instructions(), {to.size(), round_up(kernel().columns, kColumnMultiple), from.size(), weights,
                                     Panels::row_major(unit(head, from.begin), rows_.stride()),
                                     rows_.pull(head, to.begin), rows_.stride(), true});
    };
    for (int head = 0; head < kHeads; ++head) {
      const MatrixView weights{scratch.tiles + head * tile_floats_, tile_stride_};
      add(head, weights, rows_of(tile.first), rows_of(tile.second));
      if (!tile.is_diagonal()) add(head, weights.transposed(), rows_of(tile.second), rows_of(tile.first));
    }
  }

  const Cpu& cpu_;
  PairRows<Kernel> rows_;
  int block_;
  Tournament tournament_;
  int64_t tile_stride_, tile_floats_;
  int threads_;
  int64_t thread_floats_;
  float* of_threads_;
  double* losses_;  // per row; a tile's part goes to its first
  float* units_[kHeads];
  float* neighbours_[3] = {};  // the fields of Neighbours
  bool keeps_tiles_ = false;
  float* kept_ = nullptr;
};

}  // namespace

template <OverPairs Kernel>
size_t prepare(Cpu& cpu, const Kernel& kernel) {
  return workspace_bytes_of<TiledLoss<Kernel>>(cpu, kernel);
}

template <OverPairs Kernel>
void run(Cpu& cpu, const Kernel& kernel) {
  WorkspaceAllocator allocator(cpu.workspace);
  TiledLoss<Kernel>(allocator, cpu, kernel).run();
}

template size_t prepare(Cpu&, const Supcon&);
template size_t prepare(Cpu&, const Discrepancy&);
template void run(Cpu&, const Supcon&);
template void run(Cpu&, const Discrepancy&);

}  // namespace holdfast::kernels

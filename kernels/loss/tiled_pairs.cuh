// The tiled form of a pair loss on the GPU. A block owns 64 rows and walks over the others (tile_products.cuh), so no
// sum is shared and there are no atomics. With too few rows to fill the card, several blocks split each walk, each into
// its own copy of the pulls.
//
// Up to 128 columns, the pulls stay in registers for the whole walk. Wider ones are added to memory after every tile.
#pragma once

#include <algorithm>

#include "kernels/loss/small_pairs.cuh"
#include "kernels/loss/tile_products.cuh"

namespace holdfast::kernels {

template <OverPairs Kernel>
class TiledPairs {
 public:
  static constexpr int kHeads = Kernel::kHeads, kRowsPerBlock = kTileThreads / Warp::size;

  TiledPairs(WorkspaceAllocator& allocator, const Kernel& kernel, int multiprocessors)
      : tiles_(ceil_div(kernel.rows, kTile)),
        splits_(std::clamp(4 * multiprocessors / tiles_, 1, tiles_)),
        rows_(allocator, kernel, tiles_ * kTile, round_up(kernel.columns, 16), splits_),
        neighbours_(reinterpret_cast<Neighbours<float>*>(allocator.floats(3 * splits_ * rows_.padded_rows()))),
        parts_(allocator.floats(part_count())) {
    const bool is_split = kernel.dtype == DType::f32;
    const auto plane = [&] {
      return reinterpret_cast<HalfPair*>(allocator.floats(rows_.padded_rows() * stride() / 2));
    };
    for (HalfRows& head : halves_) {
      head = {plane(), is_split ? plane() : nullptr, allocator.floats(rows_.padded_rows()), stride(), is_split};
    }
  }

  HF_HD const Kernel& kernel() const { return rows_.kernel(); }
  dim3 tile_grid() const { return {static_cast<unsigned>(tiles_), static_cast<unsigned>(splits_)}; }
  int row_blocks() const { return rows_.padded_rows() / kRowsPerBlock; }
  const float* parts() const { return parts_; }
  int part_count() const { return tiles_ * splits_ + row_blocks(); }

  // A warp per row, as are finish_own_rows() and finish_rows().
  __device__ void start_rows() const {
    const int i = own_row();
    rows_.start(LaneGroup(kernel().columns), i, [&](int head, Row z, float norm) { write_halves(head, i, z, norm); });
    for (int head = 0; head < kHeads; ++head) {
      if (i >= kernel().rows) write_halves(head, i, {nullptr}, 1);
      for (int split = 0; split < splits_; ++split) {
        for (int c = Warp().lane; c < stride(); c += Warp::size) rows_.pull(head, i, split)[c] = 0;
      }
    }
  }

  __device__ void meet_neighbours(StagedTile (&staged)[2]) const {
    const int lane = Warp().lane, first = first_row_of_warp();
    const float inverse_temperature = kernel().inverse_temperature;
    Neighbours<float> met[2];
    for (int others = walk().begin * kTile; others < walk().end * kTile; others += kTile) {
      Strip dots;
      compute_dots(dots, staged, halves_[0], blockIdx.x * kTile, others);
      HF_UNROLL for (int e = 0; e < 32; ++e) dots[e / 4][e % 4] = unit_dot(0, others, e, dots[e / 4][e % 4]);
      float most[2] = {kNoPair, kNoPair};
      HF_UNROLL for (int e = 0; e < 32; ++e) most[e % 4 / 2] = fmaxf(most[e % 4 / 2], dots[e / 4][e % 4]);
      HF_UNROLL for (int half = 0; half < 2; ++half) met[half].raise_max(most[half], inverse_temperature);
      HF_UNROLL for (int e = 0; e < 32; ++e) {
        met[e % 4 / 2].add(dots[e / 4][e % 4], rows_.anchor(first + strip_row(lane, e)).label,
                           rows_.anchor(others + strip_column(lane, e)).label, inverse_temperature);
      }
    }
    HF_UNROLL for (int half = 0; half < 2; ++half) {
      const Neighbours<float> all = merge_lanes(met[half], 4, inverse_temperature);
      if (lane % 4 == 0) neighbours_[(first + strip_row(lane, 2 * half)) * splits_ + blockIdx.y] = all;
    }
  }

  __device__ void finish_own_rows() const {
    const int i = own_row();
    if (i >= kernel().rows) return;
    Neighbours<float> met;
    for (int split = Warp().lane; split < splits_; split += Warp::size) {
      met.merge(neighbours_[i * splits_ + split], kernel().inverse_temperature);
    }
    met = merge_lanes(met, Warp::size, kernel().inverse_temperature);
    if (Warp().lane == 0) rows_.resolve_defaults(i, met);
  }

  __device__ void weigh_and_pull(StagedTile (&staged)[2]) const {
    Strip pulls[kHeads][2] = {};
    float loss = 0;
    for (int others = walk().begin * kTile; others < walk().end * kTile; others += kTile) {
      Strip tile[kHeads];
      HF_UNROLL for (int head = 0; head < kHeads; ++head) {
        compute_dots<kTilesFit ? kSquares : 1>(tile[head], staged, halves_[head], blockIdx.x * kTile, others);
      }
      uint32_t close = 0;
      loss += weigh(tile, staged, others, close);
      const bool spills = stride() > 2 * kTile || others + kTile == walk().end * kTile;
      HF_UNROLL for (int head = 0; head < kHeads; ++head) {
        if constexpr (!kTilesFit) staged[head].take_strip(tile[head]);
        SplitSquare weights[kSquares];
        to_operand(weights, tile[head], halves_[head], others, kLift);
        for (int64_t slice = 0; slice < stride(); slice += 2 * kTile) {
          HF_UNROLL for (int half = 0; half < 2; ++half) {
            const int64_t column = slice + half * kTile;
            if (column >= stride()) break;
            add_pulls(pulls[head][half], staged[0], weights, halves_[head], others, column);
            if (spills) move_to_memory(pulls[head][half], head, column);
          }
        }
      }
      // Last, when the tiles have given up their registers.
      if constexpr (!Kernel::kHasSoftmax) loss += weigh_close_pairs(close, others);
    }
    loss = Block<kTileThreads>().sum(loss);
    if (threadIdx.x == 0) parts_[gridDim.x * blockIdx.y + blockIdx.x] = loss;
  }

  __device__ void finish_rows() const {
    const int i = own_row();
    const LaneGroup group(kernel().columns);
    for (int head = 0; head < kHeads; ++head) {
      for (int split = 1; split < splits_; ++split) {
        float* sum = rows_.pull(head, i);
        group.write_and_sum(
            OutputRow{sum}, [](float a, float b) { return written(a + b); }, Row{sum}, Row{rows_.pull(head, i, split)});
      }
    }
    const float own_term = i < kernel().rows ? rows_.finish(group, i) : 0;
    const float loss = Block<kTileThreads>().sum(group.leads() ? own_term : 0);
    if (threadIdx.x == 0) parts_[tiles_ * splits_ + blockIdx.x] = loss;
  }

 private:
  // Stored rows have a length in [256, 512), and weights reach up to 2^15: high in fp16's range, so that the low
  // halves keep their bits.
  static constexpr int kLengthExponent = 9;
  static constexpr float kLift = 256 * 32768 / Kernel::kLargestWeight;
  // Two heads' pulls take half of a thread's 255 registers. To make do with the rest, the dots are computed a square at
  // a time, and weighed in shared memory by a loop that is not unrolled.
  static constexpr bool kTilesFit = kHeads == 1;

  HF_HD int64_t stride() const { return rows_.stride(); }
  __device__ static int own_row() { return blockIdx.x * kRowsPerBlock + threadIdx.x / Warp::size; }
  __device__ static int first_row_of_warp() { return blockIdx.x * kTile + threadIdx.x / Warp::size * 16; }
  __device__ Range walk() const {
    const int split = blockIdx.y;
    return {tiles_ * split / splits_, tiles_ * (split + 1) / splits_};
  }

  // Zeros if z has no values.
  __device__ void write_halves(int head, int i, Row z, float norm) const {
    int exponent = 0;
    frexpf(norm, &exponent);
    const float scale = ldexpf(1, kLengthExponent - exponent);
    const auto scaled = [&](int c) {
      return z.values != nullptr && c < kernel().columns ? scale * load_float(z.values, z.dtype, c) : 0;
    };
    const HalfRows& rows = halves_[head];
    for (int c = 2 * Warp().lane; c < stride(); c += 2 * Warp::size) {
      const SplitPair pair(scaled(c), scaled(c + 1));
      rows.high[(i * stride() + c) / 2] = pair.high;
      if (rows.is_split) rows.low[(i * stride() + c) / 2] = pair.low;
    }
    if (Warp().lane == 0) rows.factors[i] = 1 / (norm * scale);
  }

  // u_i . u_j from an element of compute_dots(), or kNoPair where i = j or either is past the end.
  __device__ __forceinline__ float unit_dot(int head, int others, int element, float dot) const {
    const int i = first_row_of_warp() + strip_row(Warp().lane, element),
              j = others + strip_column(Warp().lane, element);
    const float factor = halves_[head].factors[i] * halves_[head].factors[j];
    return i == j || i >= kernel().rows || j >= kernel().rows ? kNoPair : dot * factor;
  }

  // Turns dot products into weights, and returns this lane's part of the loss. `close` gets a bit for each element
  // that is left to weigh_close_pairs().
  __device__ __forceinline__ float weigh(Strip (&tile)[kHeads], StagedTile (&staged)[2], int others,
                                         uint32_t& close) const {
    const int lane = Warp().lane, first = first_row_of_warp();
    float loss = 0;
    const auto weigh_element = [&](int e, auto&... values) {
      float dots[] = {values...};
      HF_UNROLL for (int head = 0; head < kHeads; ++head) dots[head] = unit_dot(head, others, e, dots[head]);
      const auto terms =
          kernel().weigh(dots, rows_.anchor(first + strip_row(lane, e)), rows_.anchor(others + strip_column(lane, e)));
      int head = 0;
      ((values = terms.weights[head++]), ...);
      loss += terms.loss;
      if (terms.is_close != 0) close |= 1u << e;
    };
    if constexpr (kTilesFit) {
      HF_UNROLL for (int e = 0; e < 32; ++e) weigh_element(e, tile[0][e / 4][e % 4]);
    } else {
      __syncthreads();
      HF_UNROLL for (int head = 0; head < kHeads; ++head) staged[head].put_strip(tile[head]);
      HF_NO_UNROLL for (int four = 0; four < 32; four += 4) {
        HF_UNROLL for (int e = four; e < four + 4; ++e) weigh_element(e, staged[0].strip(e), staged[1].strip(e));
      }
    }
    return loss;
  }

  // The whole warp takes them one at a time, in a fixed order.
  __device__ float weigh_close_pairs(uint32_t close, int others) const {
    __syncwarp();  // other lanes may just have added to the same pulls
    const Warp warp;
    const int first = first_row_of_warp();
    float loss = 0;
    for (;;) {
      const int offer = close == 0 ? -1 : 32 * warp.lane + __ffs(static_cast<int>(close)) - 1;
      const auto chosen = static_cast<int>(warp.max(static_cast<float>(offer)));
      if (chosen < 0) return warp.lane == 0 ? loss : 0;
      if (chosen == offer) close &= close - 1;
      loss += rows_.close_pair(LaneGroup(kernel().columns), first + strip_row(chosen / 32, chosen % 32),
                               others + strip_column(chosen / 32, chosen % 32), blockIdx.y, false);
    }
  }

  __device__ __forceinline__ void move_to_memory(Strip& pulls, int head, int64_t column) const {
    const int lane = Warp().lane;
    HF_UNROLL for (int e = 0; e < 32; ++e) {
      float* row = rows_.pull(head, first_row_of_warp() + strip_row(lane, e), blockIdx.y) + column;
      if (column + e / 8 * 16 < stride()) row[strip_column(lane, e)] += pulls[e / 4][e % 4] * (1 / kLift);
      pulls[e / 4][e % 4] = 0;
    }
  }

  int tiles_, splits_;
  PairRows<Kernel> rows_;
  Neighbours<float>* neighbours_;  // [padded rows, splits]
  float* parts_;                   // of the loss: one from each block that weighs or finishes
  HalfRows halves_[kHeads];
};

}  // namespace holdfast::kernels

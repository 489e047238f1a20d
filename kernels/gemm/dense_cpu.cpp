// c is cut into blocks whose operands stay in L2. A block is summed in a scratch matrix, and goes through the epilogue
// from there. An element's sum does not depend on the cut, so neither do its bits on the threads or the batch.
#include "kernels/gemm/dense.h"
#include "kernels/gemm/gemm.h"

namespace holdfast::kernels {
namespace {

constexpr int64_t kTileRows = 6;  // multiply() is fastest on multiples of this
// From timings of DINOv2-S on Zen 3, whose L2 has 512 KB.
constexpr int64_t kBlockRows = 132, kBlockColumns = 192, kBlockWords = 256, kShortRunWords = 32;
constexpr int64_t kRowsAhead = 4;  // a block's rows of the residual are too short for the processor to see a stream

// b as vertical strips, each as wide as multiply()'s widest tile, and so read straight through.
class Strips {
 public:
  Strips(int channel_multiple, int64_t words, const void* memory)
      : width(channel_multiple == 16 ? 64 : 16),
        words_(words),
        values_(static_cast<float*>(const_cast<void*>(memory))) {}

  float* at(int64_t word, int64_t column) const { return values_ + column * words_ + word * width; }
  void pack(InstructionSet instructions, StoredMatrix b, int64_t rows, Range columns) const {
    for (int64_t column = columns.begin; column < columns.end; column += width) {
      pack_columns(instructions, b.from(0, column), rows, {0, std::min(width, columns.end - column)},
                   Panels::row_major(at(0, column), width));
    }
  }

  const int64_t width;

 private:
  int64_t words_;
  float* values_;
};

// One thread's.
struct Block {
  static constexpr int64_t kAStride = spread_stride(kBlockRows), kSumsStride = spread_stride(kBlockColumns);
  static constexpr int64_t kFloats = kBlockWords * kAStride + kBlockRows * kSumsStride;

  float *a, *sums;

  explicit Block(float* memory) : a(memory), sums(memory + kBlockWords * kAStride) {}
};

class Product {
 public:
  Product(WorkspaceAllocator& allocator, const Cpu& cpu, const Dense& dense)
      : cpu_(cpu),
        dense_(dense),
        words_(words_for(dense.k, dense.dtype)),
        run_(dense.sums_short_runs ? kShortRunWords : kBlockWords),
        threads_(cpu.threads_for(int64_t{dense.m} * ceil_div(dense.n, kColumnMultiple) * dense.k)),
        b_(cpu.channel_multiple(), words_,
           dense.b_packed ? dense.b : allocator.floats(words_ * round_up(dense.n, kPackedMultiple))),
        blocks_(allocator.floats(threads_ * Block::kFloats)) {}

  void run() const {
    const int64_t m = dense_.m, n = dense_.n, tiles = ceil_div(m, kTileRows), strips = ceil_div(n, b_.width);
    if (!dense_.b_packed) pack_b(strips);
    // With few rows the threads split the strips, so that each weight comes from memory once.
    const int64_t bands = std::min(tiles, round_up(ceil_div(m, kBlockRows), ceil_div(int64_t{threads_}, strips)));
    cpu_.for_parts(threads_, [&](int thread) {
      const Block block(blocks_ + thread * Block::kFloats);
      const Range own = Range{0, bands * strips}.part(thread, threads_);
      for (int64_t task = own.begin; task < own.end;) {
        const Range band = Range{0, tiles}.part(task / strips, bands);
        const Range rows{band.begin * kTileRows, std::min(band.end * kTileRows, m)};
        const int64_t first = task % strips * b_.width;
        const Range columns{first, std::min(n, first + std::min(kBlockColumns, (own.end - task) * b_.width))};
        sum(block, rows, columns);
        finish(block, rows, columns);
        task += ceil_div(columns.size(), b_.width);
      }
    });
  }

 private:
  StoredMatrix stored(const void* values, int64_t columns, bool depth_is_contiguous) const {
    return depth_is_contiguous ? StoredMatrix{values, dense_.dtype, 1, dense_.k}
                               : StoredMatrix{values, dense_.dtype, columns, 1};
  }

  void pack_b(int64_t strips) const {
    const int parts = cpu_.threads_for(int64_t{dense_.k} * dense_.n);
    cpu_.for_parts(parts, [&](int part) {
      const Range own = Range{0, strips}.part(part, parts);
      b_.pack(cpu_.instructions(), stored(dense_.b, dense_.n, dense_.b_transposed), dense_.k,
              {own.begin * b_.width, std::min<int64_t>(own.end * b_.width, dense_.n)});
    });
  }

  MatrixView part_of_a(const Block& block, Range rows, int64_t word) const {
    const int64_t per_word = values_per_word(dense_.dtype), k = word * per_word;
    const StoredMatrix a = stored(dense_.a, dense_.m, !dense_.a_transposed).from(k, rows.begin);
    if (!dense_.a_transposed) return a.words().transposed();
    pack_columns(cpu_.instructions(), a, std::min(run_ * per_word, dense_.k - k), {0, rows.size()},
                 Panels::row_major(block.a, Block::kAStride));
    return MatrixView{block.a, Block::kAStride}.transposed();
  }

  // The part of b that sum() reads after the one at (word, column).
  void fetch_next(Prefetcher& ahead, Range columns, int64_t word, int64_t column) const {
    column += b_.width;
    if (column >= columns.end) {
      word += run_;
      column = word < words_ ? columns.begin : columns.end % dense_.n;
      word = word < words_ ? word : 0;
    }
    ahead.add(b_.at(word, column), b_.at(std::min(word + run_, words_), column));
  }

  void sum(const Block& block, Range rows, Range columns) const {
    for (int64_t word = 0; word < words_; word += run_) {
      const int64_t depth = std::min(run_, words_ - word);
      const MatrixView a = part_of_a(block, rows, word);
      for (int64_t column = columns.begin; column < columns.end; column += b_.width) {
        const int64_t width = round_up(std::min(b_.width, columns.end - column), kColumnMultiple);
        Prefetcher ahead(rows.size() * width * depth);
        fetch_next(ahead, columns, word, column);
        multiply(cpu_.instructions(), {.m = rows.size(),
                                       .n = width,
                                       .k = depth,
                                       .a = a,
                                       .b = Panels::row_major(b_.at(word, column), b_.width),
                                       .c = block.sums + (column - columns.begin),
                                       .c_row_stride = Block::kSumsStride,
                                       .accumulate = word > 0,
                                       .ahead = &ahead,
                                       .dtype = dense_.dtype});
      }
    }
  }

  void finish(const Block& block, Range rows, Range columns) const {
    with_simd(cpu_.instructions(), [&]<class S>(S) {
      const Dense dense = dense_;  // a copy that no store can alias stays in registers
      const int64_t first = columns.begin, count = columns.size();
      const float* sums = block.sums;
      for (int64_t row = rows.begin; row < rows.end; ++row, sums += Block::kSumsStride) {
        if (dense.residual != nullptr && row + kRowsAhead < rows.end) {
          const float* later = dense.residual + (row + kRowsAhead) * dense.n + first;
          for (int64_t i = 0; i < count; i += kColumnMultiple) __builtin_prefetch(later + i);
        }
        int64_t i = 0;
        for (; i + S::kLanes <= count; i += S::kLanes) dense.finish<S>(row, first + i, S::load(sums + i));
        for (; i < count; ++i) dense.finish<OneLane>(row, first + i, sums[i]);
      }
    });
  }

  const Cpu& cpu_;
  const Dense& dense_;
  int64_t words_, run_;  // of a whole sum, and of each part that starts from zero
  int threads_;
  Strips b_;
  float* blocks_;
};

}  // namespace

size_t prepare(Cpu& cpu, const Dense& dense) { return workspace_bytes_of<Product>(cpu, dense); }

void run(Cpu& cpu, const Dense& dense) {
  WorkspaceAllocator allocator(cpu.workspace);
  Product(allocator, cpu, dense).run();
}

void pack_weight(int channel_multiple, const void* weight, DType dtype, int64_t n, int64_t k, void* packed) {
  Strips(channel_multiple, words_for(k, dtype), packed).pack(best_instruction_set(), {weight, dtype, 1, k}, k, {0, n});
}

bool cpu_gains_from_bf16() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd");
#else
  return false;
#endif
}

}  // namespace holdfast::kernels

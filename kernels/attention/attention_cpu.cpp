// A thread packs one sequence's keys and values, and takes its queries through them a block at a time, all in cache.
#include "kernels/attention/attention.h"
#include "kernels/elementwise/lanes.h"
#include "kernels/gemm/gemm.h"
#include "kernels/loss/simd_group.h"

namespace holdfast::kernels {
namespace {

constexpr int64_t kBlockRows = 48;

int64_t blocks_of(const AttentionShape& shape) { return ceil_div(shape.tokens, kBlockRows); }

Range rows_of(const AttentionShape& shape, int64_t block) {
  return {block * kBlockRows, std::min<int64_t>((block + 1) * kBlockRows, shape.tokens)};
}

int threads_for(const Cpu& cpu, const AttentionShape& shape, int64_t tasks) {
  return static_cast<int>(
      std::min<int64_t>(tasks, cpu.threads_for(int64_t{shape.sequences()} * shape.tokens * shape.tokens * 8)));
}

Panels panels_for(WorkspaceAllocator& allocator, int64_t rows, int64_t columns) {
  return Panels::packed(allocator.floats(Panels::packed_floats(rows, columns)), rows, columns);
}

// The tokens, rounded up to the narrowest whole vectors that pack_columns() has filled.
int64_t padded_tokens(const Cpu& cpu, const AttentionShape& shape) {
  return round_up(shape.tokens, cpu.channel_multiple());
}

// One thread's memory and work.
class Forward {
 public:
  Forward(WorkspaceAllocator& allocator, const Cpu& cpu, const Attention& kernel)
      : instructions_(cpu.instructions()),
        kernel_(kernel),
        shape_(kernel.shape),
        padded_(padded_tokens(cpu, shape_)),
        stride_(spread_stride(padded_)),
        keys_(panels_for(allocator, words_for(kHeadSize, shape_.dtype), shape_.tokens)),
        values_(panels_for(allocator, words_for(shape_.tokens, shape_.dtype), kHeadSize)),
        scores_(allocator.floats(kBlockRows * stride_)),
        weights_(allocator.floats(kBlockRows * stride_)),
        sums_(allocator.floats(kBlockRows * kHeadSize)) {}

  static int64_t tasks(const AttentionShape& shape) { return shape.sequences() * blocks_of(shape); }

  void run(Range tasks) const {
    for (int64_t task = tasks.begin; task < tasks.end; ++task) {
      const auto sequence = static_cast<int>(task / blocks_of(shape_));
      const int64_t block = task % blocks_of(shape_);
      if (block == 0 || task == tasks.begin) pack(sequence);
      attend(sequence, rows_of(shape_, block));
    }
  }

 private:
  // [64, tokens]
  StoredMatrix columns_of(int sequence, Projection projection) const {
    return StoredMatrix{kernel_.qkv, shape_.dtype, 1, shape_.qkv_stride()}.from(shape_.qkv_at(sequence, projection), 0);
  }

  void pack(int sequence) const {
    pack_columns(instructions_, columns_of(sequence, kKey), kHeadSize, {0, shape_.tokens}, keys_);
    const StoredMatrix values{columns_of(sequence, kValue).values, shape_.dtype, shape_.qkv_stride(), 1};
    pack_columns(instructions_, values, shape_.tokens, {0, kHeadSize}, values_);
  }

  void attend(int sequence, Range rows) const {
    const DType dtype = shape_.dtype;
    const MatrixView queries = columns_of(sequence, kQuery).from(0, rows.begin).words().transposed();
    multiply(instructions_, {.m = rows.size(),
                             .n = padded_,
                             .k = words_for(kHeadSize, dtype),
                             .a = queries,
                             .b = keys_,
                             .c = scores_,
                             .c_row_stride = stride_,
                             .dtype = dtype});
    float totals[kBlockRows];
    for (int64_t c = shape_.tokens; c < padded_; ++c) {
      for (int64_t i = 0; i < rows.size(); ++i) scores_[i * stride_ + c] = -INFINITY;
    }
    with_simd(instructions_, [&]<class S>(S) {
      for (int64_t i = 0; i < rows.size(); ++i) {
        const auto [largest, total] = exponentiate<S>(scores_ + i * stride_, weights_ + i * stride_);
        totals[i] = total;
        kernel_.log_sums[shape_.row_at(sequence, rows.begin + i)] = largest + std::log(total);
      }
    });
    multiply(instructions_, {.m = rows.size(),
                             .n = kHeadSize,
                             .k = words_for(shape_.tokens, dtype),
                             .a = {weights_, stride_},
                             .b = values_,
                             .c = sums_,
                             .c_row_stride = kHeadSize,
                             .dtype = dtype});
    with_simd(instructions_, [&]<class S>(S) {
      for (int64_t i = 0; i < rows.size(); ++i) {
        const int64_t at = shape_.y_at(sequence, rows.begin + i);
        const float inverse = 1 / totals[i];
        for (int c = 0; c < kHeadSize; c += S::kLanes)
          store_lanes<S>(kernel_.y, dtype, at + c, S::load(sums_ + i * kHeadSize + c) * inverse);
      }
    });
  }

  // Writes exp(score - the largest) in the operands' dtype. Returns that largest, and the sum.
  template <class S>
  std::pair<float, float> exponentiate(const float* scores, void* weights) const {
    const int64_t padded = padded_;
    const DType dtype = shape_.dtype;
    typename S::Floats most = S::load(scores), total{};
    for (int64_t c = S::kLanes; c < padded; c += S::kLanes) most = larger_of(most, S::load(scores + c));
    const float largest = kScoreScale * reduce_lanes(most, [](auto a, auto b) { return larger_of(a, b); });
    for (int64_t c = 0; c < padded; c += S::kLanes) {
      const auto weight = exp_of(S::load(scores + c) * kScoreScale - largest);
      total += weight;
      store_lanes<S>(weights, dtype, c, weight);
    }
    return {largest, sum_of_lanes(total)};
  }

  InstructionSet instructions_;
  const Attention& kernel_;
  AttentionShape shape_;
  int64_t padded_, stride_;
  Panels keys_, values_;
  float *scores_, *weights_, *sums_;
};

// In fp32 throughout. Every query adds to dk and dv, so a whole sequence is one task.
class Backward {
 public:
  Backward(WorkspaceAllocator& allocator, const Cpu& cpu, const AttentionBackward& kernel)
      : instructions_(cpu.instructions()),
        kernel_(kernel),
        shape_(kernel.shape),
        padded_(padded_tokens(cpu, shape_)),
        stride_(spread_stride(padded_)),
        keys_(panels_for(allocator, kHeadSize, shape_.tokens)),
        values_(panels_for(allocator, kHeadSize, shape_.tokens)),
        p_(allocator.floats(kBlockRows * stride_)),
        ds_(allocator.floats(kBlockRows * stride_)) {
    for (float** matrix :
         {&qkv_[kQuery], &qkv_[kKey], &qkv_[kValue], &dqkv_[kQuery], &dqkv_[kKey], &dqkv_[kValue], &y_, &dy_})
      *matrix = allocator.floats(int64_t{shape_.tokens} * kHeadSize);
  }

  static int64_t tasks(const AttentionShape& shape) { return shape.sequences(); }

  void run(Range tasks) const {
    const DType dtype = shape_.dtype;
    for (auto sequence = static_cast<int>(tasks.begin); sequence < tasks.end; ++sequence) {
      const auto in_qkv = [&](Projection part) {
        return Rows{dtype, shape_.qkv_at(sequence, part), shape_.qkv_stride()};
      };
      const Rows in_y{dtype, shape_.y_at(sequence), shape_.y_stride()};
      for (const Projection part : {kQuery, kKey, kValue}) copy(kernel_.qkv, in_qkv(part), qkv_[part], kOwn);
      copy(kernel_.y, in_y, y_, kOwn);
      copy(kernel_.dy, in_y, dy_, kOwn);
      pack_columns(instructions_, MatrixView{qkv_[kKey], 1, kHeadSize}, kHeadSize, {0, shape_.tokens}, keys_);
      pack_columns(instructions_, MatrixView{qkv_[kValue], 1, kHeadSize}, kHeadSize, {0, shape_.tokens}, values_);
      for (int64_t block = 0; block < blocks_of(shape_); ++block) differentiate(sequence, rows_of(shape_, block));
      for (const Projection part : {kQuery, kKey, kValue}) copy(dqkv_[part], kOwn, kernel_.dqkv, in_qkv(part));
    }
  }

 private:
  // Where a sequence's [tokens, 64] lies.
  struct Rows {
    DType dtype;
    int64_t first, stride;
  };
  static constexpr Rows kOwn{DType::f32, 0, kHeadSize};

  void copy(const void* from, Rows in, void* to, Rows out) const {
    with_simd(instructions_, [&]<class S>(S) {
      for (int64_t token = 0; token < shape_.tokens; ++token) {
        for (int c = 0; c < kHeadSize; c += S::kLanes) {
          store_lanes<S>(to, out.dtype, out.first + token * out.stride + c,
                         load_lanes<S>(from, in.dtype, in.first + token * in.stride + c));
        }
      }
    });
  }

  void differentiate(int sequence, Range rows) const {
    const int64_t count = rows.size(), tokens = shape_.tokens, first = rows.begin * kHeadSize;
    float *q = qkv_[kQuery] + first, *dy = dy_ + first;
    multiply(instructions_, {count, padded_, kHeadSize, {q, kHeadSize}, keys_, p_, stride_});
    multiply(instructions_, {count, padded_, kHeadSize, {dy, kHeadSize}, values_, ds_, stride_});
    with_simd(instructions_, [&]<class S>(S) {
      for (int64_t i = 0; i < count; ++i) {
        typename S::Floats products{};
        for (int64_t c = i * kHeadSize; c < (i + 1) * kHeadSize; c += S::kLanes)
          products += S::load(dy + c) * S::load(y_ + first + c);
        const float along = sum_of_lanes(products), log_sum = kernel_.log_sums[shape_.row_at(sequence, rows.begin + i)];
        for (int64_t c = i * stride_; c < i * stride_ + padded_; c += S::kLanes) {
          const auto p = exp_of(S::load(p_ + c) * kScoreScale - log_sum);
          S::store(p_ + c, p);
          S::store(ds_ + c, p * (S::load(ds_ + c) - along) * kScoreScale);
        }
      }
    });
    const auto matrix = [](float* values) { return Panels::row_major(values, kHeadSize); };
    const MatrixView p{p_, stride_}, ds{ds_, stride_};
    const bool adds = rows.begin > 0;
    multiply(instructions_, {count, kHeadSize, tokens, ds, matrix(qkv_[kKey]), dqkv_[kQuery] + first, kHeadSize});
    multiply(instructions_, {tokens, kHeadSize, count, ds.transposed(), matrix(q), dqkv_[kKey], kHeadSize, adds});
    multiply(instructions_, {tokens, kHeadSize, count, p.transposed(), matrix(dy), dqkv_[kValue], kHeadSize, adds});
  }

  InstructionSet instructions_;
  const AttentionBackward& kernel_;
  AttentionShape shape_;
  int64_t padded_, stride_;
  Panels keys_, values_;  // transposed
  float *p_, *ds_, *qkv_[kProjections], *dqkv_[kProjections], *y_, *dy_;
};

template <class Pass, class Kernel>
size_t workspace_of(const Cpu& cpu, const Kernel& kernel) {
  return threads_for(cpu, kernel.shape, Pass::tasks(kernel.shape)) * workspace_bytes_of<Pass>(cpu, kernel);
}

template <class Pass, class Kernel>
void run_pass(const Cpu& cpu, const Kernel& kernel) {
  const Range tasks{0, Pass::tasks(kernel.shape)};
  const int threads = threads_for(cpu, kernel.shape, tasks.size());
  cpu.for_parts(threads, [&](int thread) {
    WorkspaceAllocator allocator(cpu.workspace + thread * workspace_bytes_of<Pass>(cpu, kernel));
    Pass(allocator, cpu, kernel).run(tasks.part(thread, threads));
  });
}

}  // namespace

size_t prepare(Cpu& cpu, const Attention& kernel) { return workspace_of<Forward>(cpu, kernel); }
size_t prepare(Cpu& cpu, const AttentionBackward& kernel) { return workspace_of<Backward>(cpu, kernel); }
void run(Cpu& cpu, const Attention& kernel) { run_pass<Forward>(cpu, kernel); }
void run(Cpu& cpu, const AttentionBackward& kernel) { run_pass<Backward>(cpu, kernel); }

}  // namespace holdfast::kernels

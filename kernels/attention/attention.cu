// A block owns a tile of one sequence's tokens, and goes through the tiles of all the others in shared memory. Each
// warp has 8 of the own tokens. For the scores a lane is one of the other tokens; for a result, two of its 64 columns.
//
// Every result is summed by the block that owns its token. So the backward pass is two kernels, for the queries and for
// the keys and values, and has no atomics. The arithmetic is fp32 whatever the storage.
#include "kernels/attention/attention.h"
#include "kernels/backend/cuda/launch.cuh"

namespace holdfast::kernels {
namespace {

constexpr int kTileRows = Warp::size, kWarps = 4, kThreads = kWarps * Warp::size;
constexpr int kOwnRows = kTileRows / kWarps, kOwnColumns = kHeadSize / Warp::size;

#define HF_OWN_ROWS(i) HF_UNROLL for (int i = 0; i < kOwnRows; ++i)

using Scores = float[kOwnRows];
using Results = float[kOwnRows][kOwnColumns];

// The padding puts the lanes' rows in different banks.
struct alignas(16) Tile {
  float rows[kTileRows][kHeadSize + 4];
};
struct alignas(16) Weights {
  float rows[kTileRows][kTileRows];
};

class Thread {
 public:
  __device__ explicit Thread(const AttentionShape& shape)
      : sequence(blockIdx.x),
        first(blockIdx.y * kTileRows),
        lane(Warp().lane),
        shape_(shape),
        first_row_(threadIdx.x / Warp::size * kOwnRows) {}

  __device__ int token(int i) const { return first + first_row_ + i; }

  // Tokens past the end are zero.
  __device__ void load(Tile& tile, const void* qkv, Projection projection, int from) const {
    load(tile, qkv, shape_.qkv_at(sequence, projection, from), shape_.qkv_stride(), from);
  }
  __device__ void load(Tile& tile, const void* y, int from) const {
    load(tile, y, shape_.y_at(sequence, from), shape_.y_stride(), from);
  }

  // scores[i] = own token i . other token `lane`
  __device__ void dots(Scores& scores, const Tile& own, const Tile& others) const {
    HF_UNROLL for (float& score : scores) score = 0;
    HF_NO_UNROLL for (int c = 0; c < kHeadSize; c += kPack) {
      const Pack other = load_pack(&others.rows[lane][c]);
      HF_OWN_ROWS(i) {
        const Pack mine = load_pack(&own.rows[first_row_ + i][c]);
        HF_LANES(j) scores[i] += mine[j] * other[j];
      }
    }
  }

  // own token i of a . the same of b
  __device__ float own_dot(const Tile& a, const Tile& b, int i) const {
    float sum = 0;
    for (int c = lane; c < kHeadSize; c += Warp::size) sum += a.rows[first_row_ + i][c] * b.rows[first_row_ + i][c];
    return Warp().sum(sum);
  }

  // results[i] += the sum over the lanes of their scores[i] times their token
  __device__ void accumulate(Results& results, const Scores& scores, const Tile& others) const {
    __shared__ Weights weights;
    HF_OWN_ROWS(i) weights.rows[first_row_ + i][lane] = scores[i];
    __syncwarp();
    HF_NO_UNROLL for (int other = 0; other < kTileRows; other += kPack) {
      Pack columns[kOwnColumns];
      HF_UNROLL for (int c = 0; c < kOwnColumns; ++c) HF_LANES(j) columns[c][j] = others.rows[other + j][column(c)];
      HF_OWN_ROWS(i) {
        const Pack row = load_pack(&weights.rows[first_row_ + i][other]);
        HF_UNROLL for (int c = 0; c < kOwnColumns; ++c) HF_LANES(j) results[i][c] += row[j] * columns[c][j];
      }
    }
    __syncwarp();  // the next call writes the same weights
  }

  __device__ void store(void* to, int64_t at, const float (&row)[kOwnColumns], float scale = 1) const {
    HF_UNROLL for (int c = 0; c < kOwnColumns; ++c) store_float(to, shape_.dtype, at + column(c), row[c] * scale);
  }

  const int sequence, first, lane;

 private:
  __device__ int column(int c) const { return c * Warp::size + lane; }

  __device__ void load(Tile& tile, const void* values, int64_t start, int64_t stride, int from) const {
    for (int at = threadIdx.x * kPack; at < kTileRows * kHeadSize; at += kThreads * kPack) {
      const int row = at / kHeadSize, c = at % kHeadSize;
      const Pack pack = from + row < shape_.tokens ? load_pack(values, shape_.dtype, start + row * stride + c) : Pack{};
      HF_LANES(j) tile.rows[row][c + j] = pack[j];
    }
  }

  const AttentionShape shape_;
  const int first_row_;
};

// The softmax is online: what has been summed shrinks whenever a row's largest score grows.
__global__ void __launch_bounds__(kThreads) attention_forward(Attention kernel) {
  __shared__ Tile q, k, v;
  const AttentionShape& shape = kernel.shape;
  const Thread thread(shape);
  thread.load(q, kernel.qkv, kQuery, thread.first);
  Scores largest, totals{};
  HF_UNROLL for (float& score : largest) score = -INFINITY;
  Results y{};
  for (int other = 0; other < shape.tokens; other += kTileRows) {
    thread.load(k, kernel.qkv, kKey, other);
    thread.load(v, kernel.qkv, kValue, other);
    __syncthreads();
    Scores p;
    thread.dots(p, q, k);
    HF_OWN_ROWS(i) {
      const float score = other + thread.lane < shape.tokens ? p[i] * kScoreScale : -INFINITY;
      const float raised = fmaxf(largest[i], Warp().max(score)), shrink = expf(largest[i] - raised);
      largest[i] = raised;
      p[i] = expf(score - raised);
      totals[i] = totals[i] * shrink + p[i];
      HF_UNROLL for (float& sum : y[i]) sum *= shrink;
    }
    thread.accumulate(y, p, v);
    __syncthreads();
  }
  HF_OWN_ROWS(i) {
    const float total = Warp().sum(totals[i]);
    if (thread.token(i) >= shape.tokens) continue;
    thread.store(kernel.y, shape.y_at(thread.sequence, thread.token(i)), y[i], 1 / total);
    if (thread.lane == 0) kernel.log_sums[shape.row_at(thread.sequence, thread.token(i))] = largest[i] + logf(total);
  }
}

// Also leaves each token's dy . y in `alongs`.
__global__ void __launch_bounds__(kThreads) attention_query_gradient(AttentionBackward kernel, float* alongs) {
  __shared__ Tile q, dy, k, v;
  const AttentionShape& shape = kernel.shape;
  const Thread thread(shape);
  thread.load(q, kernel.qkv, kQuery, thread.first);
  thread.load(dy, kernel.dy, thread.first);
  thread.load(v, kernel.y, thread.first);
  __syncthreads();
  Scores along, log_sum;
  HF_OWN_ROWS(i) {
    const bool exists = thread.token(i) < shape.tokens;
    const int64_t row = shape.row_at(thread.sequence, thread.token(i));
    along[i] = thread.own_dot(dy, v, i);
    log_sum[i] = exists ? kernel.log_sums[row] : 0;
    if (exists && thread.lane == 0) alongs[row] = along[i];
  }
  Results dq{};
  for (int other = 0; other < shape.tokens; other += kTileRows) {
    __syncthreads();
    thread.load(k, kernel.qkv, kKey, other);
    thread.load(v, kernel.qkv, kValue, other);
    __syncthreads();
    Scores scores, ds;
    thread.dots(scores, q, k);
    thread.dots(ds, dy, v);
    const bool exists = other + thread.lane < shape.tokens;
    HF_OWN_ROWS(i) ds[i] = exists ? expf(scores[i] * kScoreScale - log_sum[i]) * (ds[i] - along[i]) : 0;
    thread.accumulate(dq, ds, k);
  }
  HF_OWN_ROWS(i) {
    if (thread.token(i) >= shape.tokens) continue;
    thread.store(kernel.dqkv, shape.qkv_at(thread.sequence, kQuery, thread.token(i)), dq[i], kScoreScale);
  }
}

__global__ void __launch_bounds__(kThreads)
    attention_key_value_gradient(AttentionBackward kernel, const float* alongs) {
  __shared__ Tile k, v, q, dy;
  const AttentionShape& shape = kernel.shape;
  const Thread thread(shape);
  thread.load(k, kernel.qkv, kKey, thread.first);
  thread.load(v, kernel.qkv, kValue, thread.first);
  Results dk{}, dv{};
  for (int other = 0; other < shape.tokens; other += kTileRows) {
    thread.load(q, kernel.qkv, kQuery, other);
    thread.load(dy, kernel.dy, other);
    __syncthreads();
    const bool exists = other + thread.lane < shape.tokens;
    const int64_t row = shape.row_at(thread.sequence, other + thread.lane);
    const float log_sum = exists ? kernel.log_sums[row] : INFINITY, along = exists ? alongs[row] : 0;
    Scores p, ds;
    thread.dots(p, k, q);
    thread.dots(ds, v, dy);
    HF_OWN_ROWS(i) {
      p[i] = expf(p[i] * kScoreScale - log_sum);
      ds[i] = p[i] * (ds[i] - along);
    }
    thread.accumulate(dv, p, dy);
    thread.accumulate(dk, ds, q);
    __syncthreads();
  }
  HF_OWN_ROWS(i) {
    if (thread.token(i) >= shape.tokens) continue;
    thread.store(kernel.dqkv, shape.qkv_at(thread.sequence, kKey, thread.token(i)), dk[i], kScoreScale);
    thread.store(kernel.dqkv, shape.qkv_at(thread.sequence, kValue, thread.token(i)), dv[i]);
  }
}

dim3 grid_of(const AttentionShape& shape) { return dim3(shape.sequences(), ceil_div(shape.tokens, kTileRows)); }

}  // namespace

size_t prepare(Cuda& /*cuda*/, const AttentionBackward& kernel) {
  return sizeof(float) * kernel.shape.sequences() * kernel.shape.tokens;
}

void run(Cuda& cuda, const Attention& kernel) {
  launch(cuda, attention_forward, grid_of(kernel.shape), kThreads, kernel);
}

void run(Cuda& cuda, const AttentionBackward& kernel) {
  auto* alongs = reinterpret_cast<float*>(cuda.workspace);
  launch(cuda, attention_query_gradient, grid_of(kernel.shape), kThreads, kernel, alongs);
  launch(cuda, attention_key_value_gradient, grid_of(kernel.shape), kThreads, kernel, alongs);
}

}  // namespace holdfast::kernels

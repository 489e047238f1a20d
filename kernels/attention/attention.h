// Multi-head self-attention (Vaswani et al., 2017). For each image and head:
//
//   p = softmax(q k^T / sqrt(64))        y = p v
//
// qkv is [images, tokens, 3, heads, 64], as one linear layer writes it, and y is [images, tokens, heads, 64]. p exists
// only for a few tokens at a time. As in FlashAttention (Dao et al., 2022), the backward pass makes it again, from the
// logarithm of each row's sum:
//
//   dv = p^T dy        ds = p (dy v^T - dy . y) / sqrt(64)        dq = ds k        dk = ds^T q
#pragma once

#include "kernels/base/kernel.h"

namespace holdfast::kernels {

constexpr int kHeadSize = 64;
constexpr float kScoreScale = 0.125f;  // 1 / sqrt(kHeadSize)

enum Projection { kQuery, kKey, kValue, kProjections };

// A sequence is one head of one image.
struct AttentionShape {
  int images, tokens, heads;
  DType dtype;

  HF_HD int sequences() const { return images * heads; }
  HF_HD int64_t y_stride() const { return int64_t{heads} * kHeadSize; }
  HF_HD int64_t qkv_stride() const { return kProjections * y_stride(); }
  HF_HD int64_t y_at(int sequence, int64_t token = 0) const {
    return (int64_t{sequence / heads} * tokens + token) * y_stride() + sequence % heads * kHeadSize;
  }
  HF_HD int64_t qkv_at(int sequence, Projection projection, int64_t token = 0) const {
    return (int64_t{sequence / heads} * tokens + token) * qkv_stride() + projection * y_stride() +
           sequence % heads * kHeadSize;
  }
  HF_HD int64_t row_at(int sequence, int64_t token = 0) const { return int64_t{sequence} * tokens + token; }
  bool operator==(const AttentionShape&) const = default;
};

struct Attention {
  AttentionShape shape;
  const void* qkv;
  void* y;
  float* log_sums;  // [sequences, tokens]

  bool operator==(const Attention&) const = default;
};

struct AttentionBackward {
  AttentionShape shape;
  const void *qkv, *y, *dy;
  const float* log_sums;
  void* dqkv;

  bool operator==(const AttentionBackward&) const = default;
};

inline int launches(const AttentionBackward& /*kernel*/) { return 2; }

size_t prepare(Cpu& cpu, const Attention& kernel);
size_t prepare(Cpu& cpu, const AttentionBackward& kernel);
size_t prepare(Cuda& cuda, const AttentionBackward& kernel);
void run(Cpu& cpu, const Attention& kernel);
void run(Cpu& cpu, const AttentionBackward& kernel);
void run(Cuda& cuda, const Attention& kernel);
void run(Cuda& cuda, const AttentionBackward& kernel);

}  // namespace holdfast::kernels

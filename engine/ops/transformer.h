// The ops of a vision transformer, on tokens [images, tokens, width]. Products and attention run in fp32 or bf16. The
// residual stream, which they are added to, is always fp32.
#pragma once

#include "engine/core/step.h"

namespace holdfast {

// NHWC images as tokens of side x side x channels values, row by row. No gradient flows.
Tensor patches(const Tensor& images, int side);

// From a class token [width] and position embeddings [1 + side x side, width], the class token's first, to what is
// added to the tokens of a grid of rows x columns patches. The embeddings are resampled as timm does.
Tensor position_table(const Tensor& class_token, const Tensor& positions, int rows, int columns);
// A zero token and then x's, plus that table.
Tensor add_positions(const Tensor& x, const Tensor& table);
// Of fp32.
Tensor slice_tokens(const Tensor& x, Range tokens);

// Of each token of fp32, to `dtype`.
constexpr float kLayerNormEpsilon = 1e-6f;
Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, DType dtype);

struct DenseLayer {
  Tensor weight;  // [out, in], in the tokens' dtype
  Tensor bias;
  Tensor scale;  // may be absent
  bool applies_gelu = false;
  bool is_frozen = false;  // then no gradient flows, and on the CPU the weight has been through pack_weight()
  bool sums_short_runs = false;
};

// With z = x weight^T + bias, either gelu(z) or z scale + residual, in `dtype`. The residual may be absent.
Tensor dense(const Tensor& x, const DenseLayer& layer, DType dtype, const Tensor& residual = {});

// From each token's queries, keys and values, side by side, with heads of 64.
Tensor attention(const Tensor& qkv);

}  // namespace holdfast

// A transformer's ops, as cases of any size, and their definitions in float64.
#pragma once

#include "engine/checks/cases.h"

namespace holdfast::checks {

// As in engine/ops/transformer.h. An empty Array is an absent tensor.
namespace defined {

Array patches(const Array& images, int side);
Array position_table(const Array& class_token, const Array& positions, int rows, int columns);
Array add_positions(const Array& x, const Array& table);
Array slice_tokens(const Array& x, Range tokens);
Array layer_norm(const Array& x, const Array& weight, const Array& bias);
Array dense(const Array& x, const Array& weight, const Array& bias, const Array& scale = {},
            const Array& residual = {});
Array gelu(Array x);
Array attention(const Array& qkv);

}  // namespace defined

enum class Epilogue { bias, gelu, residual, scaled_residual };

// `x` is [images, tokens, width].
OpCase layer_norm_case(DType dtype, const Shape& x);
OpCase dense_case(DType dtype, const Shape& x, int out, Epilogue epilogue);
OpCase attention_case(DType dtype, int images, int tokens, int heads, double spread = 1);
OpCase positions_case(int side, int rows, int columns);

// One small case of each.
std::vector<OpCase> transformer_cases(DType dtype);

}  // namespace holdfast::checks

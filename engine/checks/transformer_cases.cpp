#include "engine/checks/transformer_cases.h"

#include <cmath>

#include "engine/ops/math.h"
#include "engine/ops/transformer.h"

namespace holdfast::checks {
namespace {

constexpr int64_t kHead = 64;

// at(image, token, column)
template <class At>
Array tokens_of(const Shape& shape, const At& at) {
  Array array{shape};
  for (int64_t i = 0; i < shape.size(); ++i)
    array.values.push_back(at(i / shape.row_size(), i / shape[2] % shape[1], i % shape[2]));
  return array;
}

template <class Term>
double sum_over(int64_t count, const Term& term) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += term(i);
  return sum;
}

const double* token_in(const Array& x, int64_t image, int64_t token) {
  return &x.values[(image * x.shape[1] + token) * x.shape[2]];
}

// The share of sample j of `from` in sample i of `to`, before the shares are made to add up to 1.
double bicubic(int64_t j, int64_t from, int64_t i, int64_t to) {
  constexpr double kA = -0.5;
  const double x = std::abs((j + 0.5) / from - (i + 0.5) / to) * std::min(from, to);
  if (x < 1) return (kA + 2) * x * x * x - (kA + 3) * x * x + 1;
  return x < 2 ? kA * (x * x * x - 5 * x * x + 8 * x - 4) : 0;
}

}  // namespace

Array defined::patches(const Array& images, int side) {
  const int64_t height = images.shape[1], width = images.shape[2], channels = images.shape[3], across = width / side;
  return tokens_of(
      {images.shape[0], height / side * across, side * side * channels}, [&](int64_t n, int64_t t, int64_t c) {
        const int64_t y = t / across * side + c / channels / side, x = t % across * side + c / channels % side;
        return images[((n * height + y) * width + x) * channels + c % channels];
      });
}

Array defined::position_table(const Array& class_token, const Array& positions, int rows, int columns) {
  const int64_t width = class_token.shape.size(), cells = positions.shape.size() / width - 1;
  const int64_t side = std::lround(std::sqrt(cells));
  return tokens_of({1, 1 + rows * columns, width}, [&](int64_t, int64_t t, int64_t c) {
    if (t == 0) return class_token[c] + positions[c];
    const auto share = [&](int64_t cell) {
      return bicubic(cell / side, side, (t - 1) / columns, rows) *
             bicubic(cell % side, side, (t - 1) % columns, columns);
    };
    return sum_over(cells, [&](int64_t cell) { return share(cell) * positions[(1 + cell) * width + c]; }) /
           sum_over(cells, share);
  });
}

Array defined::add_positions(const Array& x, const Array& table) {
  return tokens_of(table.shape.with_rows(x.shape[0]), [&](int64_t n, int64_t t, int64_t c) {
    return (t == 0 ? 0 : token_in(x, n, t - 1)[c]) + token_in(table, 0, t)[c];
  });
}

Array defined::slice_tokens(const Array& x, Range tokens) {
  return tokens_of({x.shape[0], tokens.size(), x.shape[2]},
                   [&](int64_t n, int64_t t, int64_t c) { return token_in(x, n, tokens.begin + t)[c]; });
}

Array defined::layer_norm(const Array& x, const Array& weight, const Array& bias) {
  const int64_t width = x.shape[2];
  double mean = 0, variance = 0;
  return tokens_of(x.shape, [&](int64_t n, int64_t t, int64_t c) {
    const double* token = token_in(x, n, t);
    if (c == 0) {
      mean = sum_over(width, [&](int64_t i) { return token[i]; }) / width;
      variance = sum_over(width, [&](int64_t i) { return (token[i] - mean) * (token[i] - mean); }) / width;
    }
    return (token[c] - mean) / std::sqrt(variance + 1e-6) * weight[c] + bias[c];
  });
}

Array defined::dense(const Array& x, const Array& weight, const Array& bias, const Array& scale,
                     const Array& residual) {
  const int64_t in = x.shape[2];
  return tokens_of({x.shape[0], x.shape[1], bias.shape.size()}, [&](int64_t n, int64_t t, int64_t c) {
    const double* token = token_in(x, n, t);
    const double z = sum_over(in, [&](int64_t i) { return token[i] * weight[c * in + i]; }) + bias[c];
    return z * (scale.values.empty() ? 1 : scale[c]) + (residual.values.empty() ? 0 : token_in(residual, n, t)[c]);
  });
}

Array defined::gelu(Array x) {
  for (double& value : x.values) value *= (1 + std::erf(value / std::sqrt(2))) / 2;
  return x;
}

Array defined::attention(const Array& qkv) {
  const int64_t tokens = qkv.shape[1], width = qkv.shape[2] / 3;
  Values shares(tokens);  // of one query, in one head
  double total = 0;
  return tokens_of({qkv.shape[0], tokens, width}, [&](int64_t n, int64_t t, int64_t c) {
    if (c % kHead == 0) {
      total = sum_over(tokens, [&](int64_t other) {
        const double *query = token_in(qkv, n, t) + c, *key = token_in(qkv, n, other) + width + c;
        return shares[other] =
                   std::exp(sum_over(kHead, [&](int64_t i) { return query[i] * key[i]; }) / std::sqrt(kHead));
      });
    }
    return sum_over(tokens, [&](int64_t other) { return shares[other] * token_in(qkv, n, other)[2 * width + c]; }) /
           total;
  });
}

// The tokens come in the dtype of the result, so that one description serves both.
OpCase layer_norm_case(DType dtype, const Shape& x) {
  return {"layer_norm",
          {Array::random(x, dtype, -1, 3), Array::random({x[2]}), Array::random({x[2]})},
          [](const Tensors& in) { return layer_norm(cast(in[0], DType::f32), in[1], in[2], in[0].dtype()); },
          [](const Arrays& in) { return defined::layer_norm(in[0], in[1], in[2]).values; }};
}

// The inputs are x, weight, bias, and then any residual and scale. A residual stream is used twice.
OpCase dense_case(DType dtype, const Shape& x, int out, Epilogue epilogue) {
  const double bound = 4 / std::sqrt(x[2]);
  const bool applies_gelu = epilogue == Epilogue::gelu, scales = epilogue == Epilogue::scaled_residual,
             adds = scales || epilogue == Epilogue::residual;
  Arrays inputs{Array::random(x, dtype), Array::random({out, x[2]}, dtype, -bound, bound), Array::random({out})};
  if (adds) inputs.push_back(Array::random({x[0], x[1], out}));
  if (scales) inputs.push_back(Array::random({out}));
  return {"dense", inputs,
          [=](const Tensors& in) {
            const DenseLayer layer{in[1], in[2], scales ? in[4] : Tensor(), applies_gelu};
            return adds ? used_twice(dense(in[0], layer, DType::f32, in[3])) : dense(in[0], layer, in[0].dtype());
          },
          [=](const Arrays& in) {
            const Array y = defined::dense(in[0], in[1], in[2], scales ? in[4] : Array{}, adds ? in[3] : Array{});
            return adds ? used_twice(y.values) : applies_gelu ? defined::gelu(y).values : y.values;
          }};
}

OpCase attention_case(DType dtype, int images, int tokens, int heads, double spread) {
  return {"attention",
          {Array::random({images, tokens, 3 * kHead * heads}, dtype, -spread, spread)},
          [](const Tensors& in) { return attention(in[0]); },
          [](const Arrays& in) { return defined::attention(in[0]).values; }};
}

OpCase positions_case(int side, int rows, int columns) {
  constexpr int kWidth = 16;
  return {
      "add_positions",
      {Array::random({2, rows * columns, kWidth}), Array::random({kWidth}), Array::random({1 + side * side, kWidth})},
      [=](const Tensors& in) { return add_positions(in[0], position_table(in[1], in[2], rows, columns)); },
      [=](const Arrays& in) {
        return defined::add_positions(in[0], defined::position_table(in[1], in[2], rows, columns)).values;
      }};
}

std::vector<OpCase> transformer_cases(DType dtype) {
  numbers() = Random(0, "transformer");
  std::vector<OpCase> cases{{"patches",
                             {Array::random({2, 4, 6, 3}, dtype).as_constant()},
                             [](const Tensors& in) { return patches(in[0], 2); },
                             [](const Arrays& in) { return defined::patches(in[0], 2).values; }},
                            layer_norm_case(dtype, {2, 3, 48}),
                            dense_case(dtype, {3, 11, 12}, 16, Epilogue::gelu),
                            dense_case(dtype, {1, 3, 12}, 16, Epilogue::scaled_residual),
                            attention_case(dtype, 1, 35, 1)};
  if (dtype != DType::f32) return cases;
  cases.push_back(positions_case(3, 2, 4));
  cases.push_back({"slice_tokens",
                   {Array::random({2, 4, 8})},
                   [](const Tensors& in) {
                     return slice_tokens(in[0], {1, 3});
                   },
                   [](const Arrays& in) {
                     return defined::slice_tokens(in[0], {1, 3}).values;
                   }});
  return cases;
}

}  // namespace holdfast::checks

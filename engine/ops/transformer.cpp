#include "engine/ops/transformer.h"

#include <cmath>
#include <numeric>

#include "engine/autograd/sum.h"
#include "engine/core/emit.h"
#include "engine/ops/math.h"
#include "kernels/attention/attention.h"
#include "kernels/base/error.h"
#include "kernels/elementwise/column_sums_cpu.h"
#include "kernels/elementwise/tokens.h"
#include "kernels/gemm/dense.h"
#include "kernels/norm/layer_norm.h"

namespace holdfast {
namespace {

int extent(const Tensor& x, int axis) { return static_cast<int>(x.shape()[axis]); }
int token_count(const Tensor& x) { return extent(x, 0) * extent(x, 1); }

void require_multiple(const char* op, int64_t width, int multiple) {
  if (width % multiple != 0) fail(ErrorKind::internal, "{} needs a width that {} divides, not {}", op, multiple, width);
}

void require_tokens(const char* op, const Tensor& x, int width_multiple) {
  x.require_rank(op, 3);
  if (x.dtype() != DType::bf16) x.require_dtype(op, DType::f32);
  require_multiple(op, x.shape()[2], width_multiple);
}

// Keys' cubic with a = -0.5.
double cubic(double distance) {
  const double x = std::abs(distance);
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

// [to, from], as in PyTorch's bicubic interpolation with antialiasing: the filter widens as the grid shrinks.
Tensor bicubic_weights(Step& step, int from, int to) {
  const Tensor weights = step.reserve_input({to, from}, DType::f32);
  const double stride = static_cast<double>(from) / to, width = std::max(stride, 1.0);
  for (int i = 0; i < to; ++i) {
    const auto weight = [&](int j) { return cubic((j + 0.5 - (i + 0.5) * stride) / width); };
    double total = 0;
    for (int j = 0; j < from; ++j) total += weight(j);
    const std::span row = step.host_values<float>(weights.slice({i, i + 1}));
    for (int j = 0; j < from; ++j) row[j] = static_cast<float>(weight(j) / total);
  }
  return weights;
}

// Along the middle axis of x, by the weights or by their transpose.
void mix_rows(const Tensor& weights, Transpose transpose, const Tensor& x, const Tensor& y) {
  const int columns = extent(weights, 1), y_rows = extent(weights, transpose.a ? 1 : 0);
  emit(x.step(), kernels::MixRows{extent(x, 0), extent(x, 1), y_rows, extent(x, 2), transpose.a ? 1 : columns,
                                  transpose.a ? columns : 1, weights.in(), x.in(), y.out()});
}

Tensor token_window(const Tensor& x, Range tokens, const Tensor& addend) {
  require_tokens("a window of tokens", x, kernels::kPack);
  const auto copy = [](const Tensor& from, int64_t first, const Tensor& extra, const Tensor& to) {
    emit(to.step(), kernels::TokenWindow{extent(from, 0), extent(from, 1), extent(to, 1), static_cast<int>(first),
                                         extent(from, 2), from.in(), extra.in(), to.out()});
  };
  const Tensor y = x.step().temporary({x.rows(), tokens.size(), x.shape()[2]});
  copy(x, tokens.begin, addend, y);
  y.step().on_backward(y, {x, addend}, [=](Tape& tape) {
    const Tensor dy = tape.total(y);
    if (tape.wants(x)) copy(dy, -tokens.begin, {}, tape.slot(x));
    if (tape.wants(addend)) tape.add(addend, sum_each_column(dy.reshape({dy.rows(), addend.size()})));
  });
  return y;
}

void differentiate_dense(Tape& tape, const Tensor& x, const DenseLayer& layer, const Tensor& residual, const Tensor& z,
                         const Tensor& y) {
  Step& step = y.step();
  const int rows = token_count(x), in = extent(x, 2), out = extent(y, 2);
  const DType dtype = x.dtype();
  const auto [dy, dy_extra] = tape.total_in_two(y);
  const bool dz_is_dy = !z.exists() && !dy_extra.exists() && y.dtype() == dtype;
  const Tensor dz = dz_is_dy ? dy : step.temporary(y.shape(), dtype);
  if (!dy_extra.exists()) tape.add(residual, dy);
  emit(step, kernels::EpilogueBackward{.sums = {rows, out, tape.slot(layer.scale).out(), tape.slot(layer.bias).out()},
                                       .dtype = dtype,
                                       .c_dtype = y.dtype(),
                                       .applies_gelu = layer.applies_gelu,
                                       .dc = dy.in(),
                                       .dc_extra = dy_extra.in(),
                                       .z = z.in(),
                                       .scale = layer.scale.in(),
                                       .dz = (dz_is_dy ? Tensor() : dz).out(),
                                       .dresidual = (dy_extra.exists() ? tape.slot(residual) : Tensor()).out()});
  // The weight first: that is the last use of x, whose memory dx can then take.
  if (tape.wants(layer.weight)) {
    emit(step,
         kernels::Dense{out, in, rows, true, false, dz.in(), x.in(), tape.slot(layer.weight).out(), dtype, dtype});
  }
  if (tape.wants(x)) {
    emit(step,
         kernels::Dense{rows, in, out, false, false, dz.in(), layer.weight.in(), tape.slot(x).out(), dtype, dtype});
  }
}

}  // namespace

Tensor patches(const Tensor& images, int side) {
  images.require_rank("patches", 4);
  const int height = extent(images, 1), width = extent(images, 2), run = side * extent(images, 3);
  require_multiple("patches", std::gcd(height, width), side);
  const Tensor y = images.step().temporary({images.rows(), height / side * (width / side), side * run}, images.dtype());
  emit(y.step(), kernels::Patches{images.rows() * height, side, width / side,
                                  static_cast<int>(run * size_of(y.dtype())), images.in(), y.out()});
  return y;
}

Tensor position_table(const Tensor& class_token, const Tensor& positions, int rows, int columns) {
  Step& step = positions.step();
  const int64_t width = class_token.size();
  const auto side = static_cast<int>(std::sqrt(positions.rows() - 1));
  positions.require_shape("position_table", {1 + side * side, width});
  require_multiple("position_table", width, kernels::kPack);
  const Tensor down = bicubic_weights(step, side, rows), across = bicubic_weights(step, side, columns);
  const Tensor first = positions.slice({0, 1}), grid = positions.part(width, {1, side, side * width});

  const Tensor table = step.temporary({1 + rows * columns, width}), halfway = step.temporary({rows, side, width});
  Sum(table.slice({0, 1})).add(class_token).add(first).finish();
  mix_rows(down, {}, grid, halfway);
  mix_rows(across, {}, halfway, table.slice({1, table.rows()}));
  step.on_backward(table, {class_token, positions}, [=](Tape& tape) {
    const Tensor dtable = tape.total(table), dhalfway = table.step().temporary_like(halfway);
    for (const Tensor& summand : {class_token, first}) assign(tape.slot(summand), dtable.part(0, summand.shape()));
    mix_rows(across, {.a = true}, dtable.part(width, {rows, columns, width}), dhalfway);
    mix_rows(down, {.a = true}, dhalfway.reshape({1, rows, side * width}), tape.slot(grid));
  });
  return table;
}

Tensor add_positions(const Tensor& x, const Tensor& table) {
  table.require_shape("add_positions", {1 + x.shape()[1], x.shape()[2]});
  return token_window(x, {-1, x.shape()[1]}, table);
}

Tensor slice_tokens(const Tensor& x, Range tokens) { return token_window(x, tokens, {}); }

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, DType dtype) {
  require_tokens("layer_norm", x, kernels::ColumnSums::kColumnMultiple);
  const int rows = token_count(x), width = extent(x, 2);
  for (const Tensor& parameter : {weight, bias}) parameter.require_shape("layer_norm", {width});
  const Tensor y = x.step().temporary(x.shape(), dtype), moments = x.step().temporary({rows, 2});
  emit(x.step(), kernels::LayerNorm{rows, width, kLayerNormEpsilon, dtype, x.in(), weight.in(), bias.in(), y.out(),
                                    moments.out()});
  y.step().on_backward(y, {x, weight, bias}, [=](Tape& tape) {
    const Tensor dy = tape.total(y);
    const auto inputs = [&] { return kernels::NormalizedRows{width, dtype, x.in(), moments.in(), dy.in()}; };
    emit(y.step(),
         kernels::LayerNormParameters{{rows, width, tape.slot(weight).out(), tape.slot(bias).out()}, inputs()});
    emit(y.step(), kernels::LayerNormBackward{rows, inputs(), weight.in(), tape.slot(x).out()});
  });
  return y;
}

Tensor dense(const Tensor& x, const DenseLayer& layer, DType dtype, const Tensor& residual) {
  constexpr const char* kOp = "dense";
  Step& step = x.step();
  require_tokens(kOp, x, 2);
  const int in = extent(x, 2), out = extent(layer.bias, 0);
  require_multiple(kOp, out, layer.is_frozen ? kernels::kPackedMultiple : kernels::ColumnSums::kColumnMultiple);
  layer.weight.require_shape(kOp, {out, in});
  layer.weight.require_dtype(kOp, x.dtype());
  if (layer.scale.exists()) layer.scale.require_shape(kOp, {out});
  if (layer.applies_gelu && (layer.scale.exists() || residual.exists()))
    fail(ErrorKind::internal, "{} takes GELU, or a scale and a residual, but not both", kOp);

  const Tensor y = step.temporary({x.rows(), x.shape()[1], out}, dtype);
  if (dtype != x.dtype() || residual.exists()) y.require_dtype(kOp, DType::f32);
  if (residual.exists()) residual.require_shape(kOp, y.shape());
  const bool keeps_z = !layer.is_frozen && (layer.applies_gelu || layer.scale.exists());
  const Tensor z = keeps_z ? step.temporary(y.shape(), x.dtype()) : Tensor();
  emit(step, kernels::Dense{.m = token_count(x),
                            .n = out,
                            .k = in,
                            .b_transposed = true,
                            .a = x.in(),
                            .b = layer.weight.in(),
                            .c = y.out(),
                            .dtype = x.dtype(),
                            .c_dtype = dtype,
                            .b_packed = layer.is_frozen && !step.device().is_gpu,
                            .sums_short_runs = layer.sums_short_runs,
                            .applies_gelu = layer.applies_gelu,
                            .bias = layer.bias.in(),
                            .scale = layer.scale.in(),
                            .residual = residual.in(),
                            .z = z.out()});
  if (layer.is_frozen) return y;
  step.on_backward(y, {x, layer.weight, layer.bias, layer.scale, residual},
                   [=](Tape& tape) { differentiate_dense(tape, x, layer, residual, z, y); });
  return y;
}

Tensor attention(const Tensor& qkv) {
  constexpr int kPerHead = kernels::kProjections * kernels::kHeadSize;
  require_tokens("attention", qkv, kPerHead);
  Step& step = qkv.step();
  const kernels::AttentionShape shape{extent(qkv, 0), extent(qkv, 1), extent(qkv, 2) / kPerHead, qkv.dtype()};
  const Tensor y = step.temporary({shape.images, shape.tokens, shape.y_stride()}, shape.dtype);
  const Tensor log_sums = step.temporary({shape.sequences(), shape.tokens});
  emit(step, kernels::Attention{shape, qkv.in(), y.out(), log_sums.out()});
  step.on_backward(y, {qkv}, [=](Tape& tape) {
    const Tensor dy = tape.total(y);
    emit(y.step(), kernels::AttentionBackward{shape, qkv.in(), y.in(), dy.in(), log_sums.in(), tape.slot(qkv).out()});
  });
  return y;
}

}  // namespace holdfast

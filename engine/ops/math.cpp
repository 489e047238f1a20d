#include "engine/ops/math.h"

#include "engine/autograd/sum.h"
#include "engine/core/emit.h"
#include "kernels/base/error.h"
#include "kernels/gemm/matmul.h"
#include "kernels/optim/update.h"

namespace holdfast {
namespace {

using kernels::Binary;
using kernels::Reduce;
using kernels::Unary;

Tensor unary(Unary::Function function, const Tensor& x) {
  const Tensor y = x.step().temporary(x.shape());
  emit(x.step(), Unary{function, x.size(), x.in(), y.out()});
  return y;
}

// Every tensor seen as a matrix: [c] is one row, and a scalar is 1 x 1.
struct Matrix {
  int64_t rows, columns;

  explicit Matrix(const Shape& shape)
      : rows(shape.rank() < 2 ? 1 : shape.rows()), columns(shape.rank() < 2 ? shape.size() : shape.row_size()) {}
};

// Of each row of x, or of each column.
Tensor reduce(Reduce::Function function, const Tensor& x, bool each_row) {
  const auto [rows, columns] = Matrix(x.shape());
  const Tensor y = x.step().temporary(each_row ? Shape{rows, 1} : Shape{columns});
  emit(x.step(), each_row ? Reduce{function, rows, columns, {x.in(), columns, 1}, y.out()}
                          : Reduce{function, columns, rows, {x.in(), 1, columns}, y.out()});
  return y;
}

// Each value of y, repeated to fill `shape`.
Tensor spread(const Tensor& y, const Shape& shape) { return full(y.step(), shape, 0) + y; }

Tensor binary(Binary::Function function, const Tensor& a, const Tensor& b) {
  const auto repeats_in = [](const Shape& part, const Shape& whole) {
    return part == whole || part.size() == 1 ||
           (whole.rank() == 2 && (part == Shape{whole[1]} || part == Shape{whole[0], 1}));
  };
  const bool a_leads = std::pair(a.size(), a.shape().rank()) >= std::pair(b.size(), b.shape().rank());
  const Shape shape = a_leads ? a.shape() : b.shape();
  if (!repeats_in(a.shape(), shape) || !repeats_in(b.shape(), shape)) {
    fail(ErrorKind::internal, "the shapes {} and {} do not combine", a.shape().to_string(), b.shape().to_string());
  }
  const auto strided = [](const Tensor& x) {
    const Matrix matrix(x.shape());
    return kernels::Strided{x.in(), matrix.rows == 1 ? 0 : matrix.columns, matrix.columns == 1 ? 0 : 1};
  };
  const Tensor y = a.step().temporary(shape);
  emit(a.step(), Binary{function, Matrix(shape).rows, Matrix(shape).columns, strided(a), strided(b), y.out()});
  return y;
}

// Adds a gradient in the result's shape to an operand that may have been repeated.
void add_unrepeated(Tape& tape, const Tensor& x, const Tensor& gradient, float weight = 1) {
  if (!tape.wants(x)) return;
  if (x.size() == gradient.size()) return tape.add(x, gradient, weight);
  if (x.size() == 1) return tape.add(x, sum(gradient), weight);
  if (x.shape().rank() == 2) return tape.add(x, sum_each_row(gradient), weight);
  // A bias: written in place, so that it stays one piece with the parameters beside it.
  const auto [rows, columns] = Matrix(gradient.shape());
  const Tensor scaled = weight == 1 ? gradient : weight * gradient;
  emit(x.step(), Reduce{Reduce::Function::sum, columns, rows, {scaled.in(), 1, columns}, tape.slot(x).out()});
}

Tensor add_or_subtract(const Tensor& a, const Tensor& b, float sign) {
  const Tensor y = binary(sign > 0 ? Binary::Function::add : Binary::Function::subtract, a, b);
  y.step().on_backward(y, {a, b}, [=](Tape& tape) {
    const Tensor dy = tape.total(y);
    add_unrepeated(tape, a, dy);
    add_unrepeated(tape, b, dy, sign);
  });
  return y;
}

// y = function(x), with dx = chain(dy, y).
template <class Chain>
Tensor pointwise(Unary::Function function, const Tensor& x, Chain chain) {
  const Tensor y = unary(function, x);
  y.step().on_backward(y, {x}, [=](Tape& tape) { tape.add(x, chain(tape.total(y), y)); });
  return y;
}

Tensor sum_along(const Tensor& x, bool each_row) {
  x.require_rank("a sum along an axis", 2);
  const Tensor y = reduce(Reduce::Function::sum, x, each_row);
  y.step().on_backward(y, {x}, [=](Tape& tape) { tape.add(x, spread(tape.total(y), x.shape())); });
  return y;
}

Tensor multiply_into(const Tensor& c, const Tensor& a, const Tensor& b, Transpose transpose) {
  emit(c.step(), kernels::Matmul{static_cast<int>(c.shape()[0]), static_cast<int>(c.shape()[1]),
                                 static_cast<int>(a.shape()[transpose.a ? 0 : 1]), transpose.a, transpose.b, a.in(),
                                 b.in(), c.out()});
  return c;
}

void copy_rows(const Tensor& to, const Tensor& to_rows, const Tensor& from, const Tensor& from_rows, int64_t count) {
  from.require_shape("copying rows", to.shape().with_rows(from.rows()));
  from.require_dtype("copying rows", to.dtype());
  const auto row_bytes = static_cast<int64_t>(from.shape().row_size() * size_of(from.dtype()));
  if (count > 0)
    emit(to.step(), kernels::CopyRows{count, row_bytes, from.in(), from_rows.in(), to.out(), to_rows.in()});
}

}  // namespace

Tensor full(Step& step, const Shape& shape, float value) { return Sum(step.temporary(shape), value).finish(); }

void assign(const Tensor& destination, const Tensor& x) {
  x.require_shape("assign", destination.shape());
  for (const Tensor& tensor : {destination, x}) {
    if (tensor.dtype() != DType::bf16) tensor.require_dtype("assign", DType::f32);
  }
  emit(x.step(), kernels::Cast{x.size(), x.dtype(), destination.dtype(), x.in(), destination.out()});
}

Tensor cast(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  Tensor y = dtype == DType::bf16 ? x.step().bf16_copy_to_read(x) : Tensor();
  if (!y.exists()) {
    y = x.step().temporary(x.shape(), dtype);
    assign(y, x);
  }
  y.step().on_backward(y, {x}, [=](Tape& tape) { tape.forward(y, x); });
  return y;
}

Tensor concat(std::span<const Tensor> parts) {
  Tensor joined = parts.front();
  int64_t rows = 0;
  for (const Tensor& part : parts) {
    part.require_shape("concat", parts.front().shape().with_rows(part.rows()));
    part.require_dtype("concat", parts.front().dtype());
    if (part.rows() > 0 && joined.exists()) joined = rows == 0 ? part : joined.joined_with(part);
    rows += part.rows();
  }
  if (joined.exists()) return joined;

  Step& step = parts.front().step();
  const Tensor y = step.temporary(parts.front().shape().with_rows(rows), parts.front().dtype());
  rows = 0;
  for (const Tensor& part : parts) {
    const Tensor place = y.slice({rows, rows + part.rows()});
    copy_rows(place, {}, part, {}, part.rows());
    step.on_backward(place, {part}, [=](Tape& tape) { tape.forward(place, part); });
    rows += part.rows();
  }
  return y;
}

Tensor operator+(const Tensor& a, const Tensor& b) { return add_or_subtract(a, b, 1); }
Tensor operator-(const Tensor& a, const Tensor& b) { return add_or_subtract(a, b, -1); }

Tensor operator*(const Tensor& a, const Tensor& b) {
  const Tensor y = binary(Binary::Function::multiply, a, b);
  y.step().on_backward(y, {a, b}, [=](Tape& tape) {
    const Tensor dy = tape.total(y);
    add_unrepeated(tape, a, dy * b);
    add_unrepeated(tape, b, dy * a);
  });
  return y;
}

Tensor operator/(const Tensor& a, const Tensor& b) {
  const Tensor y = binary(Binary::Function::divide, a, b);
  y.step().on_backward(y, {a, b}, [=](Tape& tape) {
    const Tensor da = tape.total(y) / b;
    add_unrepeated(tape, a, da);
    add_unrepeated(tape, b, da * y, -1);
  });
  return y;
}

Tensor operator*(double scale, const Tensor& x) {
  const auto weight = static_cast<float>(scale);
  const Tensor y = Sum(x.step().temporary(x.shape())).add(x, weight).finish();
  y.step().on_backward(y, {x}, [=](Tape& tape) { tape.forward(y, x, weight); });
  return y;
}

Tensor operator+(const Tensor& x, double shift) {
  const Tensor y = Sum(x.step().temporary(x.shape()), static_cast<float>(shift)).add(x).finish();
  y.step().on_backward(y, {x}, [=](Tape& tape) { tape.forward(y, x); });
  return y;
}

Tensor is_positive(const Tensor& x) { return unary(Unary::Function::is_positive, x); }

Tensor relu(const Tensor& x) {
  return pointwise(Unary::Function::relu, x, [](const Tensor& dy, const Tensor& y) { return dy * is_positive(y); });
}

Tensor exp(const Tensor& x) {
  return pointwise(Unary::Function::exp, x, [](const Tensor& dy, const Tensor& y) { return dy * y; });
}

Tensor log(const Tensor& x) {
  return pointwise(Unary::Function::log, x, [x](const Tensor& dy, const Tensor& /*y*/) { return dy / x; });
}

Tensor sqrt(const Tensor& x) {
  return pointwise(Unary::Function::sqrt, x, [](const Tensor& dy, const Tensor& y) { return dy / (2 * y); });
}

Tensor sum_each_row(const Tensor& x) { return sum_along(x, /*each_row=*/true); }
Tensor sum_each_column(const Tensor& x) { return sum_along(x, /*each_row=*/false); }
Tensor sum(const Tensor& x) { return sum_each_row(x.reshape({1, x.size()})).reshape({}); }
Tensor mean(const Tensor& x) { return 1.0 / static_cast<double>(x.size()) * sum(x); }

Tensor log_softmax(const Tensor& x) {
  x.require_rank("log_softmax", 2);
  const Tensor shifted = x - reduce(Reduce::Function::max, x, /*each_row=*/true);
  return shifted - log(sum_each_row(exp(shifted)));
}

Tensor softmax(const Tensor& x) { return exp(log_softmax(x)); }

Tensor matmul(const Tensor& a, const Tensor& b, Transpose transpose) {
  a.require_rank("matmul", 2);
  b.require_rank("matmul", 2);
  const int64_t m = a.shape()[transpose.a ? 1 : 0], k = a.shape()[transpose.a ? 0 : 1],
                n = b.shape()[transpose.b ? 0 : 1];
  b.require_shape("matmul", transpose.b ? Shape{n, k} : Shape{k, n});
  if (m == 0 || n == 0 || k == 0) return full(a.step(), {m, n}, 0);
  const Tensor c = multiply_into(a.step().temporary({m, n}), a, b, transpose);
  c.step().on_backward(c, {a, b}, [=](Tape& tape) {
    const Tensor dc = tape.total(c);
    if (tape.wants(a)) {
      transpose.a ? multiply_into(tape.slot(a), b, dc, {transpose.b, true})
                  : multiply_into(tape.slot(a), dc, b, {false, !transpose.b});
    }
    if (tape.wants(b)) {
      transpose.b ? multiply_into(tape.slot(b), dc, a, {true, transpose.a})
                  : multiply_into(tape.slot(b), a, dc, {!transpose.a, false});
    }
  });
  return c;
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  bias.require_shape("linear", {weight.rows()});
  return matmul(x, weight, {.b = true}) + bias;
}

Tensor one_hot(const Tensor& indices, int64_t columns) {
  const Tensor y = indices.step().temporary({indices.size(), columns});
  emit(y.step(), kernels::OneHot{indices.size(), columns, indices.in(), y.out()});
  return y;
}

Tensor pick(const Tensor& x, const Tensor& indices) {
  indices.require_shape("pick", {x.rows()});
  return sum_each_row(x * one_hot(indices, x.shape().row_size()));
}

Tensor take_rows(const Tensor& x, const Tensor& rows) {
  const Tensor y = x.step().temporary(x.shape().with_rows(rows.size()), x.dtype());
  copy_rows(y, {}, x, rows, rows.size());
  y.step().on_backward(y, {x}, [=](Tape& tape) {
    const Tensor dy = cast(tape.total(y), DType::f32).reshape({y.rows(), y.shape().row_size()});
    tape.add(x, matmul(one_hot(rows, x.rows()), dy, {.a = true}));
  });
  return y;
}

void put_rows(const Tensor& destination, const Tensor& to_rows, const Tensor& x, const Tensor& from_rows) {
  to_rows.require_shape("put_rows", {from_rows.exists() ? from_rows.size() : x.rows()});
  copy_rows(destination, to_rows, x, from_rows, to_rows.size());
}

}  // namespace holdfast

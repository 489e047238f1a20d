// The plain ops, and those on flat parameters, each beside its definition.
#include <cmath>

#include "engine/checks/cases.h"
#include "engine/ops/gradient_ops.h"
#include "engine/ops/math.h"

namespace holdfast::checks {
namespace {

using Cases = std::vector<OpCase>;

Values table(int64_t rows, int64_t columns, const std::function<double(int row, int column)>& at) {
  Values values;
  for (int i = 0; i < rows * columns; ++i) values.push_back(at(i / columns, i % columns));
  return values;
}

double total(int64_t count, const std::function<double(int)>& term) {
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += term(i);
  return sum;
}

// A copy that an op may write to.
Tensor copy_of(const Tensor& x) {
  const Tensor copy = x.step().temporary_like(x);
  assign(copy, x);
  return copy;
}

// As element [row, column] of a 3x5 matrix that it is repeated to fill.
double repeated(const Array& array, int64_t row, int64_t column) {
  const int64_t size = array.shape.size();
  return array[size == 15 ? row * 5 + column : size == 5 ? column : size == 3 ? row : 0];
}

template <class Function>
void add_arithmetic(Cases& cases, const char* name, Function function) {
  for (const Shape& other : {Shape{3, 5}, Shape{5}, Shape{3, 1}, Shape{}}) {
    for (const bool swapped : {false, true}) {
      Arrays inputs{Array::random({3, 5}, DType::f32, 0.5, 2), Array::random(other, DType::f32, 0.5, 2)};
      if (swapped) std::swap(inputs[0], inputs[1]);
      cases.push_back(
          {name, inputs, [=](const Tensors& in) { return function(in[0], in[1]); },
           [=](const Arrays& in) {
             return table(3, 5, [&](int r, int c) { return function(repeated(in[0], r, c), repeated(in[1], r, c)); });
           }});
    }
  }
}

void add_functions(Cases& cases) {
  const auto add = [&](const char* name, double low, Tensor (*op)(const Tensor&), double (*function)(double)) {
    cases.push_back({name,
                     {Array::random({4, 9}, DType::f32, low, 2)},
                     [=](const Tensors& in) { return op(in[0]); },
                     [=](const Arrays& in) { return table(36, 1, [&](int i, int) { return function(in[0][i]); }); }});
  };
  add("relu", -2, relu, [](double x) { return std::max(x, 0.0); });
  add("exp", -2, exp, std::exp);
  add("log", 0.1, log, std::log);
  add("sqrt", 0.1, sqrt, std::sqrt);
  add(
      "scale and shift", -2, [](const Tensor& x) { return 3 * x + 0.5; }, [](double x) { return 3 * x + 0.5; });
}

void add_sums(Cases& cases) {
  const auto add = [&](const char* name, Tensor (*op)(const Tensor&), Values (*definition)(const Array&)) {
    cases.push_back({name,
                     {Array::random({3, 300}, DType::f32, -1, 3)},
                     [=](const Tensors& in) { return op(in[0]); },
                     [=](const Arrays& in) { return definition(in[0]); }});
  };
  add("mean", mean, [](const Array& x) { return Values{total(900, [&](int i) { return x[i]; }) / 900}; });
  add("sum_each_row", sum_each_row, [](const Array& x) {
    return table(3, 1, [&](int r, int) { return total(300, [&](int c) { return x[r * 300 + c]; }); });
  });
  add("sum_each_column", sum_each_column, [](const Array& x) {
    return table(1, 300, [&](int, int c) { return total(3, [&](int r) { return x[r * 300 + c]; }); });
  });
  add("softmax", softmax, [](const Array& x) {
    const Values sums =
        table(3, 1, [&](int r, int) { return total(300, [&](int c) { return std::exp(x[r * 300 + c]); }); });
    return table(3, 300, [&](int r, int c) { return std::exp(x[r * 300 + c]) / sums[r]; });
  });
}

void add_products(Cases& cases, int m, int n, int k) {
  const auto product = [=](const Arrays& in, Transpose flip) {
    Values result(m * n);
    for (int i = 0; i < m * n; ++i) {
      for (int j = 0, r = i / n, c = i % n; j < k; ++j)
        result[i] += in[0][flip.a ? j * m + r : r * k + j] * in[1][flip.b ? c * k + j : j * n + c];
    }
    return result;
  };
  for (const Transpose flip : {Transpose{}, Transpose{true, false}, Transpose{false, true}, Transpose{true, true}}) {
    cases.push_back(
        {"matmul",
         {Array::random(flip.a ? Shape{k, m} : Shape{m, k}), Array::random(flip.b ? Shape{n, k} : Shape{k, n})},
         [=](const Tensors& in) { return matmul(in[0], in[1], flip); },
         [=](const Arrays& in) { return product(in, flip); }});
  }
  cases.push_back({"linear",
                   {Array::random({m, k}), Array::random({n, k}), Array::random({n})},
                   [](const Tensors& in) { return linear(in[0], in[1], in[2]); },
                   [=](const Arrays& in) {
                     const Values plain = product(in, {.b = true});
                     return table(m, n, [&](int r, int c) { return plain[r * n + c] + in[2][c]; });
                   }});
}

void add_indexing(Cases& cases, DType dtype) {
  const Array x = Array::random({4, 6}, dtype);
  cases.push_back({"take_rows",
                   {x, Array::random_indices(9, 4)},
                   [](const Tensors& in) { return take_rows(in[0], in[1]); },
                   [](const Arrays& in) {
                     return table(9, 6, [&](int r, int c) { return in[0][static_cast<int>(in[1][r]) * 6 + c]; });
                   }});
  cases.push_back({"pick",
                   {x, Array::random_indices(4, 6)},
                   [](const Tensors& in) { return pick(cast(in[0], DType::f32), in[1]); },
                   [](const Arrays& in) {
                     return table(4, 1, [&](int r, int) { return in[0][r * 6 + static_cast<int>(in[1][r])]; });
                   }});
  cases.push_back({"concat",
                   {x, Array::random({2, 6}, dtype)},
                   [](const Tensors& in) {
                     return concat({in[0].slice({1, 4}), in[1], in[0].slice({0, 0}), in[0].slice({0, 2})});
                   },
                   [](const Arrays& in) {
                     return table(7, 6, [&](int r, int c) {
                       return r < 3 ? in[0][(r + 1) * 6 + c] : r < 5 ? in[1][(r - 3) * 6 + c] : in[0][(r - 5) * 6 + c];
                     });
                   }});
  cases.push_back(put_rows_case(dtype));
}

// The inputs are a gradient, parameters, their anchor and their importance.
void add_flat_ops(Cases& cases, int64_t count) {
  const size_t first = cases.size();
  const Arrays inputs{Array::random({count}, DType::f32, 0, 1).as_constant(), Array::random({count}).as_constant(),
                      Array::random({count}).as_constant(), Array::random({count}, DType::f32, 0, 1).as_constant()};
  cases.push_back({"dot", inputs, [](const Tensors& in) { return dot(in[0], in[3]); },
                   [=](const Arrays& in) { return Values{total(count, [&](int i) { return in[0][i] * in[3][i]; })}; }});
  cases.push_back({"penalize", inputs,
                   [](const Tensors& in) { return penalize(in[0], in[1], in[2], in[3], 3).penalty; },
                   [=](const Arrays& in) {
                     return Values{total(count, [&](int i) { return in[3][i] * std::pow(in[1][i] - in[2][i], 2); })};
                   }});
  for (const float limit : {INFINITY, 1.0f}) {
    cases.push_back({"penalize", inputs,
                     [=](const Tensors& in) { return penalize(in[0], in[1], in[2], in[3], 3, limit).gradient; },
                     [=](const Arrays& in) {
                       return table(count, 1, [&](int i, int) {
                         return std::clamp<double>(in[0][i] + 6 * in[3][i] * (in[1][i] - in[2][i]), -limit, limit);
                       });
                     }});
  }
  cases.push_back({"add_product", inputs,
                   [](const Tensors& in) {
                     const Tensor sum = copy_of(in[0]);
                     add_product(sum, sum.step().scalar(2), in[1], in[2]);
                     add_product(sum, sum.step().scalar(-1), in[3]);
                     return sum;
                   },
                   [=](const Arrays& in) {
                     return table(count, 1, [&](int i, int) { return in[0][i] + 2 * in[1][i] * in[2][i] - in[3][i]; });
                   }});
  for (OpCase& op : std::span(cases).subspan(first)) op.tolerance = 1e-5;
}

}  // namespace

OpCase put_rows_case(DType dtype) {
  return {"put_rows",
          {Array::random({3, 7}, dtype).as_constant(),
           Array::random({4, 7}, dtype).as_constant(),
           {{3}, {2, -1, 0}, DType::i32, true},
           {{3}, {1, 0, 3}, DType::i32, true}},
          [](const Tensors& in) {
            const Tensor destination = copy_of(in[0]);
            put_rows(destination, in[2], in[1], in[3]);
            return destination;
          },
          [](const Arrays& in) {
            return table(3, 7, [&](int r, int c) { return r == 1 ? in[0][7 + c] : in[1][(r == 0 ? 21 : 7) + c]; });
          }};
}

std::vector<OpCase> math_cases(DType dtype) {
  numbers() = Random(0, "plain ops");
  Cases cases{{"cast",
               {Array::random({21}, dtype)},
               [](const Tensors& in) { return cast(in[0], DType::f32); },
               [](const Arrays& in) { return in[0].values; }}};
  if (dtype == DType::f32) {
    add_arithmetic(cases, "multiply", std::multiplies());
    add_arithmetic(cases, "add", std::plus());
    add_arithmetic(cases, "subtract", std::minus());
    add_arithmetic(cases, "divide", std::divides());
    add_functions(cases);
    add_sums(cases);
    for (const auto& [m, n, k] : {std::array{1, 1, 1}, {7, 3, 5}, {19, 83, 270}}) add_products(cases, m, n, k);
    for (const int64_t count : {5, 20011}) add_flat_ops(cases, count);  // across chunks, and with a ragged end
  }
  add_indexing(cases, dtype);
  return cases;
}

}  // namespace holdfast::checks

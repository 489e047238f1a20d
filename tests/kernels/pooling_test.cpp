#include <cmath>

#include "engine/ops/image.h"
#include "engine/ops/plain.h"
#include "tests/support/check_op.h"

namespace holdfast::testing {
namespace {

Values reference_max_pool(const Array& x) {
  const int64_t height = x.shape[1], width = x.shape[2], channels = x.shape[3];
  Values y;
  for (int64_t n = 0; n < x.shape[0]; ++n) {
    for (int64_t row = 0; row < height; row += 2) {
      for (int64_t column = 0; column < width; column += 2) {
        for (int64_t c = 0; c < channels; ++c) {
          double& best = y.emplace_back(-INFINITY);
          for (int64_t i = std::max<int64_t>(row - 1, 0); i < std::min(row + 2, height); ++i) {
            for (int64_t j = std::max<int64_t>(column - 1, 0); j < std::min(column + 2, width); ++j) {
              best = std::max(best, x[((n * height + i) * width + j) * channels + c]);
            }
          }
        }
      }
    }
  }
  return y;
}

// No two neighbours tie, even in bf16, so that finite differences are defined.
Array without_ties(const Shape& shape, DType dtype) {
  Array x = Array::random(shape, dtype);
  for (int64_t i = 0; i < shape.size(); ++i)
    x.values[i] = static_cast<double>((i / shape[3] * 89 + i % shape[3] * 31) % 251 - 125) / 128;
  return x;
}

}  // namespace

TEST_CASE("pooling matches its definition and finite differences") {
  Runtime runtime = isolating_runtime();
  for (const DType dtype : testable_dtypes(runtime)) {
    for (const Shape& shape : {Shape{2, 1, 1, 16}, Shape{3, 6, 7, 16}, Shape{2, 5, 4, 48}}) {
      const Array x = without_ties(shape, dtype);
      check_op(
          runtime, {x}, [](const Tensors& in) { return max_pool(in[0]); },
          [](const Arrays& in) { return reference_max_pool(in[0]); });
      check_op(
          runtime, {x}, [](const Tensors& in) { return mean_pool(in[0]); },
          [&](const Arrays& in) {
            Values y(shape[0] * shape[3]);
            for (int64_t i = 0; i < shape.size(); ++i) {
              y[i / shape.row_size() * shape[3] + i % shape[3]] += in[0][i] / static_cast<double>(shape[1] * shape[2]);
            }
            return y;
          });
    }
  }
}

TEST_CASE("max-pool sends both gradients of a tie to the first maximum") {
  Runtime runtime = isolating_runtime();
  const auto got = evaluate(runtime, {{{1, 2, 2, 16}, Values(64, -3)}}, [](const Tensors& in) {
    const Tensor y = max_pool(in[0]);
    return Tensors{gradient(sum(y * y), in[0]).dense()};
  });
  Values want(64);
  std::fill_n(want.begin(), 16, -6);
  CHECK(got[0] == want);
}

}  // namespace holdfast::testing

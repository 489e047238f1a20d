#include "bench/reference/layers.h"
#include "engine/ops/image.h"
#include "engine/ops/math.h"
#include "tests/support/check_op.h"

namespace holdfast::testing {
namespace {

// No two neighbours tie, even in bf16, so that finite differences are defined.
Array without_ties(const Shape& shape, DType dtype) {
  Array x = Array::random(shape, dtype);
  for (int64_t i = 0; i < shape.size(); ++i)
    x.values[i] = static_cast<double>((i / shape[3] * 89 + i % shape[3] * 31) % 251 - 125) / 128;
  return x;
}

}  // namespace

FP32_AND_BF16_TEST_CASE("pooling matches its definition and finite differences") {
  Runtime runtime = isolating_runtime();
  for (const Shape& shape : {Shape{2, 1, 1, 16}, Shape{3, 6, 7, 16}, Shape{2, 5, 4, 48}}) {
    const Array x = without_ties(shape, dtype);
    check_op(
        runtime, {x}, [](const Tensors& in) { return max_pool(in[0]); },
        [](const Arrays& in) { return reference::max_pool(in[0].shape, in[0].values); });
    check_op(
        runtime, {x}, [](const Tensors& in) { return mean_pool(in[0]); },
        [](const Arrays& in) { return reference::mean_pool(in[0].shape, in[0].values); });
  }
}

FP32_AND_BF16_TEST_CASE("max-pool sends both gradients of a tie to the first maximum") {
  Runtime runtime = isolating_runtime();
  const auto got = evaluate(runtime, {{{1, 2, 2, 16}, Values(64, -3), dtype}}, [](const Tensors& in) {
    return Tensors{gradient(-3 * sum(cast(used_twice(max_pool(in[0])), DType::f32)), in[0]).dense()};
  });
  Values want(64);
  std::fill_n(want.begin(), 16, -6);
  CHECK(got[0] == want);
}

}  // namespace holdfast::testing

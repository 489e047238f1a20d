#include <cmath>

#include "engine/ops/gradient_ops.h"
#include "engine/ops/losses.h"
#include "engine/ops/math.h"
#include "engine/optim/ema.h"
#include "tests/support/check_op.h"
#include "tests/support/scratch.h"

namespace holdfast::testing {

FP32_AND_BF16_TEST_CASE("the plain ops, and those on flat parameters, match their definitions and finite differences") {
  Runtime runtime = isolating_runtime();
  for (const checks::OpCase& op : checks::math_cases(dtype)) check_all(reference::compare_with_definition(runtime, op));
}

FP32_AND_BF16_TEST_CASE("put_rows copies exactly") {
  Runtime runtime = isolating_runtime();
  const checks::OpCase op = checks::put_rows_case(dtype);
  CHECK(evaluate(runtime, op.inputs, [&](const Tensors& in) { return Tensors{op.describe(in)}; })[0] ==
        op.definition(op.inputs));
}

BF16_TEST_CASE("scaling and shifting read bf16, and round only its gradient") {
  Runtime runtime = isolating_runtime();
  const Array x = Array::random({37}, DType::bf16);
  const auto got = evaluate(runtime, {x}, [](const Tensors& in) {
    const Tensor y = 0.3 * in[0] + (in[0] + 0.1);
    return Tensors{y, gradient(sum(y), in[0]).dense()};
  });
  Values want = x.values;
  for (double& value : want) value = 1.3 * value + 0.1;
  CHECK(relative_error(got[0], want) <= tolerance_for(DType::f32));
  CHECK(relative_error(got[1], Values(37, 1.3)) <= kBf16Rounding);
}

BF16_TEST_CASE("the ops that are only for fp32 refuse bf16, and never misread it") {
  Runtime runtime = isolating_runtime();
  Step& step = runtime.executor().begin();
  const Tensor narrow = step.temporary({4, 4}, DType::bf16), wide = step.temporary({4, 4}), one = step.scalar(1);
  const char* refusal = "needs fp32, not bf16";
  using Unary = Tensor (*)(const Tensor&);
  for (const Unary op : std::initializer_list<Unary>{is_positive, relu, exp, log, sqrt, sum, mean, sum_each_row,
                                                     sum_each_column, log_softmax, softmax}) {
    CHECK_ERROR(op(narrow), refusal);
  }
  CHECK_ERROR(pick(narrow, step.temporary({4}, DType::i32)), refusal);
  CHECK_ERROR(linear(wide, wide, step.temporary({4}, DType::bf16)), refusal);
  for (const bool swapped : {false, true}) {
    const Tensor &a = swapped ? wide : narrow, &b = swapped ? narrow : wide;
    CHECK_ERROR(a + b, refusal);
    CHECK_ERROR(a - b, refusal);
    CHECK_ERROR(a * b, refusal);
    CHECK_ERROR(a / b, refusal);
    CHECK_ERROR(matmul(a, b), refusal);
    CHECK_ERROR(dot(a, b), refusal);
    CHECK_ERROR(add_product(a, one, b), refusal);
    CHECK_ERROR(penalize(a, b, wide, wide, 1), refusal);
    CHECK_ERROR(ema_update(a, b, 0.5), refusal);
  }
}

TEST_CASE("a loss written in plain ops equals the fused one") {
  Runtime runtime = isolating_runtime();
  const auto got = evaluate(
      runtime, {Array::random({6, 10}, DType::f32, -90, 90), Array::random_indices(6, 10)}, [](const Tensors& in) {
        const Tensor fused = cross_entropy(in[0], in[1]), plain = -1 * mean(pick(log_softmax(in[0]), in[1]));
        return Tensors{fused, plain, gradient(fused, in[0]).dense(), gradient(plain, in[0]).dense()};
      });
  CHECK(relative_error(got[1], got[0]) <= 1e-6);
  CHECK(relative_error(got[3], got[2]) <= 1e-5);
}

TEST_CASE("wrong shapes and types are refused while the step is described, naming both") {
  Runtime runtime = isolating_runtime();
  Step& step = runtime.executor().begin();
  const Tensor a = step.temporary({3, 5}), b = step.temporary({3, 4});
  CHECK_ERROR(a + b, "[3, 5] and [3, 4]");
  CHECK_ERROR(matmul(a, b), "matmul needs the shape [5, 4], not [3, 4]");
  CHECK_ERROR(logit_mse(a, b), "logit_mse needs the shape [3, 5], not [3, 4]");
  CHECK_ERROR(cross_entropy(a, step.temporary({3})), "needs int32, not fp32");
  CHECK_ERROR(a.slice({2, 4}), "does not fit");
}

}  // namespace holdfast::testing

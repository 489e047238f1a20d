#include "engine/ops/losses.h"
#include "engine/ops/math.h"
#include "engine/optim/optimizer.h"
#include "tests/support/check_op.h"
#include "tests/support/scratch.h"

namespace holdfast::testing {

TEST_CASE("gradients through overlapping views add up, and untouched elements get zero") {
  Runtime runtime = isolating_runtime();
  const auto got = evaluate(runtime, {{{6}, {1, 2, 3, 4, 5, 6}}}, [](const Tensors& in) {
    const Tensor x = in[0];
    Loss loss;
    loss.add("a", 2, sum(x.part({0, 3})))
        .add("b", 0.5, sum(x.part({2, 4}) * x.part({1, 3})))
        .add("c", 7, x.part({5, 6}));
    return Tensors{gradient(loss, x).dense(), gradient(loss, x.part({3, 5})).dense()};
  });
  CHECK(got[0] == Values{2, 3.5, 5, 1.5, 0, 7});
  CHECK(got[1] == Values{1.5, 0});
}

FP32_AND_BF16_TEST_CASE("a value that is used more often than one kernel can add gets every contribution") {
  Runtime runtime = isolating_runtime();
  const auto got = evaluate(runtime, {{{2}, {1, 2}, dtype}}, [](const Tensors& in) {
    Tensor total = 1 * in[0];
    for (int i = 1; i <= 20; ++i) total = total + i * in[0];
    return Tensors{gradient(sum(total), in[0]).dense()};
  });
  CHECK(got[0] == Values{211, 211});
}

TEST_CASE("no gradient flows through detach") {
  Runtime runtime = isolating_runtime();
  const auto got = evaluate(runtime, {{{2}, {3, 4}}}, [](const Tensors& in) {
    const Tensor square = in[0] * in[0];
    return Tensors{gradient(sum(square.detach() * in[0]), in[0]).dense(),
                   gradient(sum(square.detach()), in[0]).dense()};
  });
  CHECK(got[0] == Values{9, 16});
  CHECK(got[1] == Values{0, 0});
}

FP32_AND_BF16_TEST_CASE("a fused loss is scaled alike by a weight on the host and by one on the device") {
  Runtime runtime = isolating_runtime();
  const auto got = evaluate(runtime, {{{1, 2}, {1, 3}, dtype}, {{1, 2}, {0, 0}, dtype}}, [](const Tensors& in) {
    const Tensor loss = logit_mse(in[0], in[1]);
    return Tensors{gradient(Loss().add("a", 3, loss), in[0]).dense(), gradient(3 * loss, in[0]).dense(),
                   gradient(loss * in[0].step().scalar(3), in[0]).dense()};
  });
  for (const Values& values : got) CHECK(values == Values{3, 9});
}

TEST_CASE("a parameter that was updated before the backward pass is an error, not a wrong gradient") {
  Runtime runtime = isolating_runtime();
  const Buffer parameters = Array::random({8}).upload(runtime.device());
  Step& step = runtime.executor().begin();
  const Tensor p = step.tensor(parameters), loss = sum(p * p);
  make_optimizer(runtime.device(), {}, 8)->update(gradient(loss, p), 0.1);
  CHECK_ERROR(gradient(loss, p), "read after its buffer changed");
  const Tensor updated = runtime.executor().begin().tensor(parameters);
  CHECK_ERROR(p + updated, "kept beyond its step");
}

}  // namespace holdfast::testing

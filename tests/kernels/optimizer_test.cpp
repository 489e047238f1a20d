#include "engine/optim/optimizer.h"

#include "engine/ops/math.h"
#include "tests/support/check_op.h"

namespace holdfast::testing {

FP32_AND_BF16_TEST_CASE("SGD follows its rule, and a frozen parameter keeps its value and velocity") {
  Runtime runtime = isolating_runtime();
  for (const double momentum : {0.0, 0.9}) {
    const Array start = Array::random({101}), slope = Array::random({101}, dtype);
    const Buffer parameters = start.upload(runtime.device()), slopes = slope.upload(runtime.device());
    Sgd sgd(runtime.device(), 101, momentum);
    Values p = start.values, v(101);
    // Ranges that start off the grid of packs and end raggedly.
    for (const Range trained : {Range{0, 101}, Range{3, 50}, Range{8, 101}, Range{0, 0}, Range{0, 101}}) {
      if (trained.empty()) {
        sgd.reset_velocity();
        v.assign(101, 0);
        continue;
      }
      const double rate = 0.01 * static_cast<double>(trained.size());
      Step& step = runtime.executor().begin();
      const Tensor all = step.tensor(parameters), loss = sum(all * cast(step.tensor(slopes), DType::f32));
      sgd.update(dtype == DType::f32 ? gradient(loss, all.part(trained))
                                     : Gradient::whole(all.part(trained), step.tensor(slopes).part(trained)),
                 rate);
      runtime.executor().submit();
      for (int64_t i = trained.begin; i < trained.end; ++i) p[i] -= rate * (v[i] = momentum * v[i] + slope[i]);
      CHECK(relative_error(values_of(parameters), p) <= 1e-6);
    }
  }
}

BF16_TEST_CASE("SGD takes a gradient in bf16 without rounding the parameters") {
  Runtime runtime = isolating_runtime();
  const Array start = Array::random({40}), slope = Array::random({40}, DType::bf16);
  const Buffer parameters = start.upload(runtime.device()), slopes = slope.upload(runtime.device());
  Step& step = runtime.executor().begin();
  Sgd(runtime.device(), 40, 0).update(Gradient::whole(step.tensor(parameters), step.tensor(slopes)), 1e-4);
  runtime.executor().submit();
  Values want = start.values;
  for (int i = 0; i < 40; ++i) want[i] -= 1e-4 * slope[i];
  CHECK(relative_error(values_of(parameters), want) <= 2e-7);
}

TEST_CASE("a moving average moves by one minus its decay") {
  Runtime runtime = isolating_runtime();
  const Array old = Array::random({77}), fresh = Array::random({77});
  const Buffer average = old.upload(runtime.device()), values = fresh.upload(runtime.device());
  Step& step = runtime.executor().begin();
  ema_update(step.tensor(average), step.tensor(values), 0.85);
  runtime.executor().submit();
  Values want(77);
  for (int i = 0; i < 77; ++i) want[i] = 0.85 * old[i] + 0.15 * fresh[i];
  CHECK(relative_error(values_of(average), want) <= 1e-6);
}

BF16_TEST_CASE("a cast to bf16 rounds to nearest, ties to even") {
  Runtime runtime = isolating_runtime();
  const double unit = 1.0 / 128;  // bf16's spacing just above 1
  Array x{{9}, {1 + unit / 2, 1 + 1.5 * unit, 1 + 0.51 * unit, -1 - 0.49 * unit, 0, 256, 257, 259, 1 + unit / 2}};
  const auto got = evaluate(runtime, {x}, [](const Tensors& in) { return Tensors{cast(in[0], DType::bf16)}; });
  CHECK(got[0] == Values{1, 1 + 2 * unit, 1 + unit, -1, 0, 256, 256, 260, 1});
}

}  // namespace holdfast::testing

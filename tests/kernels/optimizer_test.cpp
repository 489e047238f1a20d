#include "engine/optim/optimizer.h"

#include <cmath>

#include "engine/ops/math.h"
#include "engine/optim/ema.h"
#include "tests/support/check_op.h"

namespace holdfast::testing {

FP32_AND_BF16_TEST_CASE("SGD follows its rule, and a frozen parameter keeps its value and velocity") {
  Runtime runtime = isolating_runtime();
  for (const double momentum : {0.0, 0.9}) {
    const Array start = Array::random({101}), slope = Array::random({101}, dtype);
    const Buffer parameters = start.upload(runtime.device()), slopes = slope.upload(runtime.device());
    const auto sgd = make_optimizer(runtime.device(), {.momentum = momentum}, 101);
    Values p = start.values, v(101);
    // Ranges that start off the grid of packs and end raggedly.
    for (const Range trained : {Range{0, 101}, Range{3, 50}, Range{8, 101}, Range{0, 0}, Range{0, 101}}) {
      if (trained.empty()) {
        sgd->reset();
        v.assign(101, 0);
        continue;
      }
      const double rate = 0.01 * static_cast<double>(trained.size());
      Step& step = runtime.executor().begin();
      const Tensor all = step.tensor(parameters), loss = sum(all * cast(step.tensor(slopes), DType::f32));
      sgd->update(dtype == DType::f32 ? gradient(loss, all.part(trained))
                                      : Gradient::whole(all.part(trained), step.tensor(slopes).part(trained)),
                  rate);
      runtime.executor().submit();
      for (int64_t i = trained.begin; i < trained.end; ++i) p[i] -= rate * (v[i] = momentum * v[i] + slope[i]);
      CHECK(relative_error(values_of(parameters), p) <= 1e-6);
    }
  }
}

FP32_AND_BF16_TEST_CASE("weight decay and AdamW follow PyTorch's rules, with a count of updates for each group") {
  using Kind = OptimizerOptions::Kind;
  constexpr double kRate = 0.01, kMomentum = 0.8, kDecay = 0.5, kHeadFactor = 3;
  // They meet inside a pack, and the last is shorter than one.
  const std::vector<ParameterGroup> groups{{{0, 43}, true}, {{43, 98}, false}, {{98, 101}, true, /*is_of_head=*/true}};
  Runtime runtime = isolating_runtime();
  for (const Kind kind : {Kind::sgd, Kind::adamw}) {
    const Array start = Array::random({101});
    const Buffer parameters = start.upload(runtime.device());
    const auto optimizer = make_optimizer(
        runtime.device(),
        {.optimizer = kind, .momentum = kMomentum, .weight_decay = kDecay, .head_lr_factor = kHeadFactor}, groups);
    Values p = start.values, m(101), v(101), t(101);
    for (const Range trained : {Range{0, 101}, Range{43, 101}, Range{43, 98}, Range{0, 101}}) {
      const Array slope = Array::random({trained.size()}, dtype);
      const Buffer slopes = slope.upload(runtime.device());
      Step& step = runtime.executor().begin();
      optimizer->update(Gradient::whole(step.tensor(parameters).part(trained), step.tensor(slopes)), kRate,
                        dtype == DType::f32 ? Optimizer::Leaves::direction : Optimizer::Leaves::anything);
      runtime.executor().submit();

      Values direction;
      for (int64_t i = trained.begin; i < trained.end; ++i) {
        const double g = slope[i - trained.begin], decay = i >= 43 && i < 98 ? 0 : kDecay, before = p[i];
        if (kind == Kind::sgd) {
          p[i] -= kRate * (m[i] = kMomentum * m[i] + g + decay * p[i]);
        } else {
          m[i] = kMomentum * m[i] + (1 - kMomentum) * g;
          v[i] = 0.999 * v[i] + 0.001 * g * g;
          ++t[i];
          const double rate = i >= 98 ? kHeadFactor * kRate : kRate;
          p[i] *= 1 - rate * decay;
          p[i] -=
              rate * m[i] / (1 - std::pow(kMomentum, t[i])) / (std::sqrt(v[i] / (1 - std::pow(0.999, t[i]))) + 1e-8);
        }
        direction.push_back((before - p[i]) / kRate);
      }
      CHECK(relative_error(values_of(parameters), p) <= 1e-6);
      if (dtype == DType::f32) CHECK(relative_error(values_of(slopes), direction) <= 1e-5);
    }
  }
}

TEST_CASE("the learning rate warms up, and then follows its schedule") {
  const Runtime runtime = isolating_runtime();
  const auto rates = [&](LrSchedule schedule) {
    const auto optimizer = make_optimizer(runtime.device(), {.lr = 2, .lr_schedule = schedule, .warmup_epochs = 2}, 1);
    Values all;
    for (const double epochs_done : {0.0, 2.0, 3.0, 4.0, 6.0}) all.push_back(optimizer->rate(epochs_done, 6));
    all.push_back(optimizer->rate(1, 1'000'000));
    return all;
  };
  CHECK(relative_error(rates(LrSchedule::constant), {0, 2, 2, 2, 2, 1}) <= 1e-9);
  CHECK(relative_error(rates(LrSchedule::cosine), {0, 1.5, 1, 0.5, 0, 1}) <= 1e-9);
  CHECK(relative_error(rates(LrSchedule::step), {0, 2, 0.2, 0.2, 0.02, 1}) <= 1e-9);
}

BF16_TEST_CASE("SGD takes a gradient in bf16 without rounding the parameters") {
  Runtime runtime = isolating_runtime();
  const Array start = Array::random({40}), slope = Array::random({40}, DType::bf16);
  const Buffer parameters = start.upload(runtime.device()), slopes = slope.upload(runtime.device());
  Step& step = runtime.executor().begin();
  make_optimizer(runtime.device(), {}, 40)->update(Gradient::whole(step.tensor(parameters), step.tensor(slopes)), 1e-4);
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

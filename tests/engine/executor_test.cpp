#include <cmath>

#include "engine/core/emit.h"
#include "engine/ops/math.h"
#include "kernels/optim/update.h"
#include "tests/support/check_op.h"
#include "tests/support/scratch.h"

namespace holdfast::testing {
namespace {

// The sum of `count` copies of `value`, through `count` floats of temporaries.
void submit_sum(Executor& executor, int64_t count, double value) {
  Step& step = executor.begin();
  assign(step.output({}), sum(full(step, {count}, 1) * step.scalar(value)));
  executor.submit();
}

}  // namespace

TEST_CASE("steps that differ only in their inputs share a Program, and their outputs come back in order") {
  const auto device = open_test_device();
  Executor executor(*device);
  int collected = 0;
  const auto collect = [&] {
    CHECK(executor.collect()[0] == collected * (collected % 2 == 0 ? 10 : 20));
    ++collected;
  };
  for (int i = 0; i < 40; ++i) {
    if (executor.uncollected() == Executor::kDepth) collect();
    submit_sum(executor, i % 2 == 0 ? 10 : 20, i);
  }
  CHECK_ERROR(submit_sum(executor, 10, 0), "never collected");
  while (executor.uncollected() > 0) collect();
  CHECK(collected == 40);
  CHECK(executor.programs_compiled() == 2);
}

TEST_CASE("inputs reach their own step when the host is far ahead") {
  const auto device = open_test_device();
  Executor executor(*device);
  const Buffer total(*device, {}, DType::f32, {});
  for (int i = 1; i <= 50; ++i) {
    Step& step = executor.begin();
    assign(step.tensor(total), step.tensor(total) + step.scalar(i));
    executor.submit();
  }
  CHECK(values_of(total) == Values{1275});
}

TEST_CASE("a captured Program still runs after the arena has moved") {
  const auto device = open_test_device();
  Executor executor(*device);
  for (const int64_t count : {10, 10, 10, 100000, 10, 100000}) {
    submit_sum(executor, count, 2);
    CHECK(executor.collect()[0] == 2 * count);
  }
}

TEST_CASE("a constant that changes at every step is an error that names its op") {
  const auto device = open_test_device();
  Executor executor(*device);
  const auto run = [&] {
    for (int i = 0; i < 100; ++i) {
      Step& step = executor.begin();
      assign(step.output({}), i * step.scalar(1));
      executor.submit();
      REQUIRE(executor.collect()[0] == i);
    }
  };
  CHECK_ERROR(run(), "a constant of WeightedSum changes");
}

TEST_CASE("dead ops take no memory, and temporaries reuse that of the finished") {
  const auto device = open_test_device();
  Executor executor(*device, {.fused_heads = false});  // ops that share a launch all finish together
  Step& step = executor.begin();
  exp(full(step, {1 << 28}, 1));
  Tensor x = full(step, {1 << 15}, 0);
  for (int i = 0; i < 10; ++i) x = x + 1;
  assign(step.output({1}), x.part({0, 1}));
  executor.submit();
  CHECK(executor.collect()[0] == 10);
  CHECK(executor.arena_bytes() < 3 * sizeof(float) << 15);
}

TEST_CASE("padding that still holds an old pointer is not taken for an operand") {
  Runtime runtime = isolating_runtime();
  const auto got = evaluate(runtime, {{{2}, {3, 4}}}, [](const Tensors& in) {
    const Tensor copy = in[0].step().temporary({2});
    kernels::Cast cast{.count = 2, .from = in[0].in(), .to = copy.out()};
    std::memcpy(reinterpret_cast<std::byte*>(&cast) + offsetof(kernels::Cast, from_dtype), &cast.from,
                sizeof cast.from);
    cast.from_dtype = cast.to_dtype = DType::f32;
    emit(copy.step(), cast);
    return Tensors{copy};
  });
  CHECK(got[0] == Values{3, 4});
}

TEST_CASE("an isolated temporary that nothing wrote reads as NaN") {
  Runtime runtime = isolating_runtime();
  CHECK(std::isnan(evaluate(runtime, {Array::random({1})},
                            [](const Tensors& in) { return Tensors{in[0].step().temporary({1})}; })[0][0]));
}

}  // namespace holdfast::testing

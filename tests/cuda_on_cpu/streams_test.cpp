// Steps on several streams, in the many orders that a GPU might choose.
#include "bench/step.h"
#include "engine/ops/image.h"
#include "engine/ops/losses.h"
#include "engine/ops/math.h"
#include "engine/optim/optimizer.h"
#include "tests/cuda_on_cpu/launcher.h"
#include "tests/methods/harness.h"

namespace holdfast::testing {
namespace {

using cuda_on_cpu::machine;

// Trains two convolutions on two losses for three steps. Gives the losses, and then the weights.
std::vector<float> train_two_layers(Device& device, const ExecutorSettings& settings, int order) {
  constexpr int kSteps = 3;
  const Shape filter{8, 3, 3, 8};
  Random random(0, "two layers");
  const auto value = [&](int64_t) { return random.uniform(-0.2f, 0.2f); };
  std::vector<float> results(2 * filter.size());
  std::ranges::generate(results, [&] { return value(0); });
  Buffer weights(device, {2 * filter.size()}, DType::f32, {});
  weights.upload(std::as_bytes(std::span(results)));
  const auto sgd = make_optimizer(device, {.momentum = 0.9}, 2 * filter.size());

  machine().stream_order.seed(order);
  Executor executor(device, settings);
  for (int i = 0; i < kSteps; ++i) {
    Step& step = executor.begin();
    const Tensor flat = step.tensor(weights), x = step.input<float>(2 * 3 * 3 * 8, value).reshape({2, 3, 3, 8});
    const Tensor inner = convolution(x, flat.part(0, filter), 1);
    const Tensor z = mean_pool(convolution(inner, flat.part(filter.size(), filter), 1));
    const Tensor first = logit_mse(z, step.input<float>(16, value).reshape({2, 8})),
                 second = logit_mse(z, step.input<float>(16, value).reshape({2, 8}));
    sgd->update(gradient(Loss().add("first", 1, first).add("second", 1, second), flat), 0.5);
    assign(step.output({}), first);
    executor.submit();
  }
  results.clear();
  while (executor.uncollected() > 0) results.push_back(executor.collect()[0]);
  std::ranges::copy(weights.download<float>(), std::back_inserter(results));
  return results;
}

void check_against_latest_graph(const StepCounts& counts) {
  CHECK(counts.launches == machine().captured_launches);
  CHECK(counts.longest_chain == machine().captured_chain);
}

}  // namespace

TEST_CASE("many orders of the streams give the bits of one stream, as a graph and op by op") {
  const auto device = open_cuda(0);
  const std::vector<float> serial = train_two_layers(*device, {.side_streams = false}, 0);
  for (int order = 0; order < 64; ++order)
    REQUIRE(train_two_layers(*device, {.graphs = order % 2 == 0}, order) == serial);
}

TEST_CASE("without any one of its waits, some order gives other bits") {
  const auto device = open_cuda(0);
  const ExecutorSettings op_by_op{.graphs = false, .fused_heads = false};  // the two losses then run side by side
  const std::vector<float> serial = train_two_layers(*device, {.side_streams = false, .fused_heads = false}, 0);
  int waits = 0;
  machine().ignores_wait = [&] { return ++waits, false; };
  train_two_layers(*device, op_by_op, 0);
  const int waits_per_step = waits / 3;
  CHECK(waits_per_step >= 5);

  for (int removed = 0; removed < waits_per_step; ++removed) {
    INFO(removed);
    machine().ignores_wait = [&] { return waits++ % waits_per_step == removed; };
    bool differs = false;
    for (int order = 0; order < 64 && !differs; ++order) differs = train_two_layers(*device, op_by_op, order) != serial;
    CHECK(differs);
  }
  machine().ignores_wait = nullptr;
}

TEST_CASE("a capture that leaves a stream unjoined is refused, and the device goes on") {
  const auto device = open_cuda(0);
  const Schedule unjoined{{{.op = Schedule::kNoOp, .stream = kMainStream, .is_awaited = true},
                           {.op = 0, .stream = kBranchStream, .waits_for = {0}},
                           {.op = Schedule::kNoOp, .stream = kMainStream}}};
  CHECK_ERROR(device->capture([&] { device->run_schedule(unjoined, [](int) {}); }), "capturing a graph");
  CHECK(train_two_layers(*device, {}, 0) == train_two_layers(*device, {.side_streams = false}, 0));
}

TEST_CASE("whole runs give the same bits with side streams and the optimiser's bf16 copy as without") {
  const Dataset data = numbered_images({6, 6}, 9);
  const Settings settings{
      {"method", "darepp"}, {"variant", "published"}, {"epochs", "1"},      {"batch-size", "3"},
      {"width", "4"},       {"momentum", "0.9"},      {"buffer-size", "5"}, {"replay-batch-size", "2"},
      {"ema-rate", "1"},    {"sampling", "reservoir"}};
  for (const DType dtype : {DType::f32, DType::bf16}) {
    const auto outcome = [&](const char* form) {
      Training training(data, with(settings, {{"side-stream", form}, {"fused-cast", form}}), dtype, open_cuda(0));
      return std::pair(training.learn_all().losses, training.logits(data.domains[0].test));
    };
    CHECK((outcome("on") == outcome("off")));
  }
}

TEST_CASE("a plan counts the launches that really happen") {
  for (const char* stage : {"refinement", "evaluation", "prediction"}) {
    INFO(stage);
    const Settings settings{{"variant", "published"},   {"width", "4"},       {"image-size", "9"}, {"batch-size", "3"},
                            {"replay-batch-size", "2"}, {"buffer-size", "2"}, {"stage", stage},    {"steps", "1"}};
    bench::time_steps(with(settings, {{"device", "cuda"}}));
    check_against_latest_graph(bench::plan_steps(settings).stages[0].counts);
  }
}

TEST_CASE("losses count their launches in each of their forms") {
  const auto device = open_cuda(0);
  for (const auto& [rows, fused] : {std::pair<int64_t, bool>(4, false), {130, false}, {130, true}}) {
    Executor executor(*device, {.fused_heads = fused});
    for (int sighting = 0; sighting < 2; ++sighting) {
      Step& step = executor.begin();
      const Tensor z = step.input<float>(rows * 20, [](int64_t i) { return std::sin(i * i); }).reshape({rows, 20});
      assign(step.output({}), logit_mse(z, z) + supcon(z, {}, 1, 1) + discrepancy(z, z));
      executor.submit();
      executor.collect();
    }
    check_against_latest_graph(executor.last_counts());
  }
}

}  // namespace holdfast::testing

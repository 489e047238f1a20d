// What must hold for every method in the registry.
#include <atomic>
#include <cmath>
#include <cstdlib>

#include "engine/ops/math.h"
#include "tests/methods/harness.h"

namespace {
std::atomic<int64_t> heap_allocations = 0;
}

#ifndef __SANITIZE_ADDRESS__  // which has its own
void* operator new(size_t bytes) {
  ++heap_allocations;
  if (void* block = std::malloc(bytes)) return block;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }
#endif

namespace holdfast::testing {
namespace {

// The losses of the whole run, then its final logits.
Values outcome(const Dataset& data, const Settings& settings) {
  Training training(data, settings);
  Values values = training.learn_all().losses;
  for (const double logit : training.logits(data.domains[0].test)) values.push_back(logit);
  return values;
}

// A method from outside the library: one loss term, in plain ops, that turns NaN at a step of our choosing.
struct Faulty : Method {
  Faulty(Context& context, const MethodOptions& options) : Method(context, options) {}
  std::vector<std::string_view> terms() const override { return {"fine", "faulty"}; }
  Loss step(Step& step, const Batch& /*batch*/) override {
    return Loss()
        .add("fine", 1, step.scalar(1))
        .add("faulty", 1, sqrt(step.scalar(context_.position().steps == 11 ? -1 : 4)));
  }
};

}  // namespace

TEST_CASE("a run gives the same bits as graphs or op by op, resident or streamed, and other bits with another seed") {
  const Dataset data = numbered_images({5, 5}, 9);
  for (const Settings& settings : small_runs()) {
    INFO(name_of(settings));
    const Values first = outcome(data, settings);
    CHECK(relative_error(outcome(data, with(settings, {{"isolate-temporaries", "on"}, {"pictures", "streamed"}})),
                         first) == 0);
    if (settings.at("method") == "sgd") CHECK(outcome(data, with(settings, {{"seed", "1"}})) != first);
  }
}

// oneDNN and the stand-in for CUDA allocate inside their own calls, so there only Programs can be counted.
TEST_CASE("a steady step compiles and allocates nothing") {
  const Dataset data = numbered_images({6, 42}, 9);
  for (Settings settings : small_runs()) {
    INFO(name_of(settings));
    if (settings.contains("irs-sigma")) settings["sampling"] = "reservoir";
    if (settings.contains("ema-rate")) settings["ema-rate"] = "1";
    Training training(data, with(settings, {{"epochs", "1"}}));
    training.learn(0);
    Learner& learner = *training.learner;
    learner.begin_epoch(learner.begin_task(1) - 1);
    for (int i = 0; i < Executor::kDepth + 1; ++i) learner.advance();

    const Executor& executor = training.runtime.executor();
    const int64_t compiled = executor.programs_compiled(), allocated = heap_allocations;
    while (learner.advance() > 0) continue;
    const int64_t more = heap_allocations - allocated;
    CHECK(executor.programs_compiled() == compiled);
    if (training.runtime.device().info().description.ends_with("no oneDNN")) CHECK(more == 0);
  }
}

TEST_CASE("a pass of one image is left out, with a notice, only where BatchNorm could not take it") {
  for (const Settings& settings : small_runs()) {
    INFO(name_of(settings));
    const bool remembers = settings.contains("buffer-size");
    const Dataset data = numbered_images({4, 4}, 8);
    Training training(
        data, with(settings, remembers ? Settings{{"epochs", "1"}, {"buffer-size", "1"}} : Settings{{"epochs", "1"}}));
    CHECK(training.learn_all().learner->batches_per_epoch(1) == 1);
    CHECK(training.notices.find("one image is left out") != std::string::npos);
  }
  const Dataset larger = numbered_images({4}, 9);
  Training training(larger, {{"epochs", "1"}, {"batch-size", "3"}, {"width", "4"}});
  CHECK(training.learn_all().losses.size() == 2);
  CHECK(training.notices.empty());
}

TEST_CASE("a memory of none, one, less than a batch or more than the data works, with a last batch of one") {
  if (open_test_device()->info().is_gpu) return;  // which slots are used is the host's business
  const Dataset data = numbered_images({4, 4}, 9);
  for (const Settings& settings : small_runs()) {
    if (!settings.contains("buffer-size")) continue;
    for (const char* size : {"0", "1", "2", "100"}) {
      INFO(name_of(settings), size);
      Training training(data, with(settings, {{"buffer-size", size}}));
      const TensorFile before = training.learner->method().evaluated().save();
      const TensorFile after = training.learn_all().learner->method().evaluated().save();
      for (const char* name : {"conv1.weight", "bn1.running_mean"})
        CHECK(after.at(name).bytes != before.at(name).bytes);
    }
  }
}

TEST_CASE("with no memory, and no teacher, CLUE is plain SGD") {
  const Dataset data = numbered_images({5, 5}, 9);
  const Settings common{{"epochs", "1"}, {"batch-size", "3"}, {"width", "4"}, {"lr", "0.01"}, {"momentum", "0.9"}};
  CHECK(outcome(data, with(common, {{"method", "clue"}, {"buffer-size", "0"}, {"lambda-net", "0"}})) ==
        outcome(data, with(common, {{"method", "sgd"}})));
}

// Every image is the same, so every row has the same logits, and a loss depends only on the classes' shares.
TEST_CASE("with balanced weights, uneven classes give the loss of even ones") {
  const auto first_loss = [](const std::vector<int32_t>& labels, const char* weights) {
    Dataset data = numbered_images({6}, 9);
    std::fill_n(const_cast<std::byte*>(data.pixels.get()), 6 * data.size.bytes(), std::byte{200});
    data.labels = labels;
    const Settings settings{
        {"method", "sgd"}, {"epochs", "1"}, {"width", "4"}, {"augment", "none"}, {"class-weights", weights}};
    return Training(data, settings).learn_all().losses[0];
  };
  const double even = first_loss({0, 0, 1, 1, 2, 2}, "none");
  CHECK(first_loss({0, 0, 0, 0, 1, 2}, "balanced") == doctest::Approx(even).epsilon(1e-5));
  CHECK(first_loss({0, 0, 0, 0, 1, 2}, "none") != doctest::Approx(even).epsilon(1e-3));
}

TEST_CASE("a loss that turns NaN stops the run, naming the step and the term") {
  const Dataset data = numbered_images({9, 9}, 9);
  Training training(data, {{"epochs", "10"}, {"batch-size", "3"}, {"width", "1"}}, DType::f32, open_test_device(),
                    [] { return recipe_for<Faulty>(MethodOptions()); });
  CHECK_ERROR(training.learn(0), "at step 11 (domain , epoch 3): the loss term 'faulty' is NaN");
  CHECK(training.losses.size() == 12);
  CHECK(training.losses[10] == 3);
}

TEST_CASE("a method can print a tensor's values") {
  struct Talkative : Method {
    Talkative(Context& context, const MethodOptions& options) : Method(context, options) {}
    std::vector<std::string_view> terms() const override { return {"loss"}; }
    Loss step(Step& step, const Batch& batch) override {
      const Tensor twice = 2 * step.input<float>(2, [&](int64_t i) { return context_.position().steps + 0.25 * i; });
      context_.print("twice", twice);
      context_.print("twice", twice + 1);
      context_.print("count", step.input<int32_t>(1, [&](int64_t) { return batch.size(); }));
      return sum(twice);
    }
  };
  const Dataset data = numbered_images({5}, 9);
  Training training(data, {{"epochs", "1"}, {"batch-size", "3"}, {"width", "1"}}, DType::f32, open_test_device(),
                    [] { return recipe_for<Talkative>(MethodOptions()); });
  CHECK(training.learn_all().notices ==
        "step 0: twice [2]: 0 0.5\nstep 0: twice [2] again: 1 1.5\nstep 0: count [1]: 3\n"
        "step 1: twice [2]: 2 2.5\nstep 1: twice [2] again: 3 3.5\nstep 1: count [1]: 2\n");
}

}  // namespace holdfast::testing

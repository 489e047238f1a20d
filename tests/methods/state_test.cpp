// Saving and loading a Learner, for every method in the registry.
#include <cmath>

#include "tests/methods/harness.h"

namespace holdfast::testing {
namespace {

// On a GPU a few methods show that its memory is saved; which state a method lists is the same on any device.
std::vector<Settings> runs_to_save() {
  std::vector<Settings> runs = small_runs();
  // No method may depend on the backbone or the optimiser.
  for (const Settings& run : small_runs()) {
    if (run.at("variant") != "paper") continue;
    const bool is_deep = run.at("method") == "dare";
    runs.push_back(with(run, {{"optimizer", "adamw"},
                              {"lr", "0.001"},
                              {"lr-schedule", "step"},
                              {"width", "2"},
                              {"backbone", is_deep ? "resnet50" : "resnet18"}}));
  }
  if (open_test_device()->info().is_gpu) {
    std::erase_if(runs, [](const Settings& run) { return run.at("method") != "cls-er" && run.at("method") != "si"; });
  }
  return runs;
}

std::unique_ptr<Training> loaded(const Dataset& data, const Settings& settings, const TensorFile& saved,
                                 std::unique_ptr<Device> device = open_test_device()) {
  auto training = std::make_unique<Training>(data, settings, DType::f32, std::move(device));
  training->learner->load(saved);
  return training;
}

TensorFile after_first_task(const Dataset& data, const Settings& settings) {
  Training training(data, settings);
  training.learn(0);
  return training.learner->save().value();
}

Dataset with_one_more_class(Dataset data) {
  data.classes.emplace_back("new");
  return data;
}

}  // namespace

TEST_CASE("a run handed on to a new learner in mid-epoch and between domains gives the bits of an unbroken one") {
  const Dataset data = numbered_images({5, 5, 5}, 9);
  for (const Settings& plain : runs_to_save()) {
    const Settings settings = with(plain, {{"class-weights", "balanced"}});
    INFO(name_of(settings));
    Values losses;
    auto runner = std::make_unique<Training>(data, settings);
    const auto hand_on = [&] {
      const TensorFile saved = runner->learner->save().value();
      losses.insert(losses.end(), runner->losses.begin(), runner->losses.end());
      runner = loaded(data, settings, saved);
    };
    for (int domain = 0; domain < 3; ++domain) {
      for (size_t epoch = 0, count = runner->learner->begin_task(domain); epoch < count; ++epoch) {
        runner->learner->begin_epoch(epoch);
        runner->learner->advance();
        if (epoch == 1) hand_on();
        while (runner->learner->advance() > 0) continue;
      }
      runner->learner->end_task();
      if (domain > 0) hand_on();
    }
    Training unbroken(data, settings);
    CHECK(losses == unbroken.learn_all().losses);
    CHECK(runner->logits(data.domains[0].test) == unbroken.logits(data.domains[0].test));
  }
}

TEST_CASE("a state moves whole between this device and a CPU that pads its channels otherwise") {
  const auto other = [] {
    return open_cpu({.threads = 1, .instructions = kernels::InstructionSet::baseline, .use_onednn = false});
  };
  const Dataset data = numbered_images({5, 5}, 9);
  for (const char* method : {"dare++", "si"}) {
    INFO(method);
    const Settings settings{{"method", method}, {"epochs", "1"}, {"width", "3"}, {"momentum", "0.9"}};
    const TensorFile saved = after_first_task(data, settings);
    const auto there = loaded(data, settings, saved, other());
    const auto back = loaded(data, settings, there->learner->save().value());
    const TensorFile returned = back->learner->save().value();
    for (const auto& named : saved.tensors) CHECK(returned.at(named.first).bytes == named.second.bytes);
    there->learn(1);
    back->learn(1);
    CHECK(relative_error(there->losses, back->losses) < 1e-3);
  }
}

TEST_CASE("a new class adds a row to the heads, and leaves the old logits as they were") {
  const Dataset data = numbered_images({5, 5}, 9);
  Dataset grown = with_one_more_class(data);
  grown.labels.back() = 3;
  for (const Settings& settings : runs_to_save()) {
    INFO(name_of(settings));
    const TensorFile saved = after_first_task(data, with(settings, {{"class-weights", "balanced"}}));
    const Values before = loaded(data, settings, saved)->logits(std::array{0});
    const auto training = loaded(grown, with(settings, {{"class-weights", "balanced"}}), saved);
    Values after = training->logits(std::array{0});
    REQUIRE(after.size() == 4);
    after.pop_back();
    CHECK(relative_error(after, before) < 1e-6);
    training->learn(1);
    CHECK(std::isfinite(training->losses.back()));
  }
}

TEST_CASE("stored logits and teachers are matched on their own columns, as if there were no new class") {
  const Dataset data = numbered_images({5, 5}, 9), grown = with_one_more_class(data);
  const std::map<std::string, std::vector<std::string_view>> terms_of{{"dare", {"consistency"}},
                                                                      {"der", {"consistency"}},
                                                                      {"clue", {"network", "data"}},
                                                                      {"lwf", {"distillation"}},
                                                                      {"cls-er", {"consistency"}}};
  for (const Settings& settings : runs_to_save()) {
    if (!terms_of.contains(settings.at("method"))) continue;
    INFO(name_of(settings));
    TensorFile saved = after_first_task(data, settings);
    const std::array<float, 3> bias{1, -2, 0.5};  // so that the network disagrees with its teachers
    saved.tensors["network/fc.bias"] = HostTensor::of_floats(std::array<int64_t, 1>{3}, bias);
    const auto first_step = [&](const Dataset& images) {
      auto training = loaded(images, settings, saved);
      training->learner->begin_task(1);
      training->learner->begin_epoch(0);
      training->learner->advance();
      training->learner->finish_steps();
      return training;
    };
    const auto without = first_step(data), with_class = first_step(grown);
    for (const std::string_view term : terms_of.at(settings.at("method"))) {
      CHECK(without->latest_term(term) > 1e-4);
      CHECK(with_class->latest_term(term) == doctest::Approx(without->latest_term(term)).epsilon(1e-5));
    }
  }
}

TEST_CASE("rows of a target with fewer columns count only those, in the loss and in its gradient") {
  Runtime runtime = isolating_runtime();
  const Arrays inputs{{{2, 3}, {1, 2, 9, 1, 2, 3}}, {{2, 3}, {0, 0, 0, 1, 1, 1}, DType::f32, /*constant=*/true}};
  check_op(
      runtime, inputs,
      [](const Tensors& x) { return logit_mse(x[0], Target(x[1], [](int64_t row) { return 2 + row; })); },
      [](const Arrays& x) {
        double total = 0;
        for (const int i : {0, 1, 3, 4, 5}) total += std::pow(x[0][i] - x[1][i], 2);
        return Values{total / 5};
      });
}

TEST_CASE("a method that does not list its state cannot be saved") {
  struct Secretive : Method {
    Secretive(Context& context, const MethodOptions& options) : Method(context, options) {}
    std::vector<std::string_view> terms() const override { return {}; }
    Loss step(Step& /*step*/, const Batch& /*batch*/) override { return {}; }
  };
  const auto recipe = [] { return recipe_for<Secretive>(MethodOptions()); };
  const Dataset data = numbered_images({3}, 9);
  CHECK_FALSE(Training(data, {{"width", "1"}}, DType::f32, open_test_device(), recipe).learner->save());
}

TEST_CASE("a state that does not fit the options, or would index out of bounds, is refused") {
  const Dataset data = numbered_images({5, 5}, 9);
  const Settings settings{{"method", "replay"}, {"epochs", "1"}, {"width", "2"}, {"buffer-size", "4"}};
  TensorFile saved = after_first_task(data, settings);
  CHECK_ERROR(loaded(data, with(settings, {{"width", "3"}}), saved), "network/conv1.weight does not fit");
  CHECK_ERROR(loaded(data, with(settings, {{"buffer-size", "5"}}), saved), "memory/labels does not fit");
  saved.tensors["memory/order"].bytes[0] = 4;
  CHECK_ERROR(loaded(data, settings, saved), "memory/order does not fit");
}

}  // namespace holdfast::testing

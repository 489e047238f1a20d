// Presets, ablations and coins: what the reference runs leave out.
#include <cmath>

#include "tests/methods/harness.h"

namespace holdfast::testing {
namespace {

// The named options as text, once all defaults are settled for a domain of 60 pictures.
std::string resolved(const Settings& settings, const std::vector<std::string>& names) {
  LearnerConfig config(settings);
  config.settle(numbered_pictures({60}, 40), [](const std::string&) {});
  std::string text;
  for (const std::string& name : names)
    std::visit([&](const auto& value) { text += fmt::format("{} ", value); }, config.options.at(name).get());
  return text;
}

// How often a kernel ran in each epoch of the first domain, which has 200 steps an epoch.
std::vector<int64_t> launches_by_epoch(Settings settings, const std::string& kernel) {
  const Dataset data = numbered_pictures({200}, 9);
  settings.insert({{"batch-size", "1"}, {"width", "1"}, {"lr", "1e-6"}, {"buffer-size", "0"}});
  Training training(data, settings);
  std::vector<int64_t> launches;
  for (size_t epoch = 0, count = training.learner->begin_domain(0); epoch < count; ++epoch) {
    Profile profile;
    training.runtime.executor().set_profile(&profile);
    for (training.learner->begin_epoch(epoch); training.learner->advance() > 0;) continue;
    launches.push_back(profile[kernel].launches);
  }
  return launches;
}

void check_coin(int64_t heads, double probability) {
  CHECK(std::abs(static_cast<double>(heads) - 200 * probability) <=
        4 * std::sqrt(200 * probability * (1 - probability)));
}

}  // namespace

TEST_CASE("a preset gives the paper's values for the nearest buffer size, and yields to the user's") {
  CHECK(resolved({{"preset", "dn4il"}, {"method", "dare++"}, {"buffer-size", "500"}, {"alpha", "0.7"}},
                 {"variant", "epochs", "lr", "alpha", "beta", "ema-rate", "ema-decay", "irs-sigma", "normalize"}) ==
        "published 50 0.04 0.7 1 0.09 0.999 4 none ");
  CHECK(resolved({{"preset", "icifar20"}, {"method", "cls-er"}, {"buffer-size", "100"}},
                 {"lr", "plastic-ema-rate", "ema-rate", "normalize"}) == "0.03 0.08 0.04 cifar ");
  CHECK(resolved({{"preset", "pictures"}, {"method", "clue"}}, {"batch-size", "lambda-net", "head", "stem"}) ==
        "64 0.2 keep imagenet ");
  CHECK(resolved({{"preset", "digits"}, {"method", "clue"}, {"variant", "paper"}}, {"head", "augment"}) ==
        "classes jitter ");
  CHECK(resolved({{"preset", "processing"}, {"method", "derpp"}}, {"epochs", "lr", "momentum", "head"}) ==
        "40 0.01 0.9 keep ");
  CHECK(LearnerConfig({{"preset", "icifar20"}, {"buffer-size", "60"}}).method_values ==
        "the paper's for a buffer of 50, the nearest that it has");
}

TEST_CASE("outside a preset, the buffer size picks the values and the run's length picks the coins") {
  CHECK(resolved({{"method", "dare++"}, {"buffer-size", "50"}, {"epochs", "100"}},
                 {"variant", "lr", "alpha", "ema-rate", "ema-decay", "irs-sigma"}) == "paper 0.04 0.3 1 0.99 8 ");
}

TEST_CASE("each method's own defaults are the paper's for iCIFAR-20 and a buffer of 200") {
  for (const MethodEntry& entry : builtin_methods()) {
    OptionList own;
    const MethodRecipe recipe = entry.recipe();
    recipe.declare(own);
    const LearnerConfig config(Settings{{"method", entry.names[0]}});
    for (const Option& option : own.options())
      CHECK_MESSAGE(config.options.at(option.name).get() == option.get(), entry.names[0], option.name);
  }
}

TEST_CASE("batches are offered along the bell, and averages updated at their rate") {
  if (open_test_device()->info().is_gpu) return;  // the coins are the host's, and these are many steps
  // An offer copies pictures and each head's logits; with no memory, nothing else copies rows.
  const auto bell = [](double distance) { return std::exp(-distance * distance / 2); };
  const Settings dare{{"epochs", "3"}, {"irs-sigma", "1"}};
  const auto paper = launches_by_epoch(dare, "CopyRows"),
             published = launches_by_epoch(with(dare, {{"variant", "published"}}), "CopyRows");
  const auto der = launches_by_epoch(with(dare, {{"method", "der"}, {"sampling", "irs"}}), "CopyRows");
  for (int epoch = 0; epoch < 3; ++epoch) {
    check_coin(paper[epoch] / 3, bell(epoch - 1.5) / std::sqrt(2 * M_PI));
    check_coin(published[epoch] / 3, bell(epoch - 1));
    check_coin(der[epoch] / 2, bell(epoch - 1));
  }
  check_coin(launches_by_epoch({{"method", "dare++"}, {"epochs", "1"}, {"ema-rate", "0.3"}}, "MovingAverage")[0] / 2,
             0.3);
}

TEST_CASE("each of DARE's ablations leaves out its own terms and no others") {
  const Dataset data = numbered_pictures({4, 4}, 9);
  // For each step (three of the first domain; then divergence, adaptation, refinement): which of the refinement,
  // discrepancy and replay terms it has.
  const auto terms_without = [&](const char* variant, const char* loss) {
    Training training(
        data, {{"variant", variant}, {"without", loss}, {"epochs", "3"}, {"width", "4"}, {"sampling", "reservoir"}});
    std::string steps;
    for (const uint64_t terms : training.learn_all().terms) {
      steps += fmt::format("{}{}{} ", (terms & 3) != 0 ? "c" : "", (terms & 4) != 0 ? "d" : "",
                           (terms & 56) != 0 ? "r" : "");
    }
    return steps;
  };
  CHECK(terms_without("paper", "none") == "c c c dr dr cr ");
  CHECK(terms_without("paper", "L1") == "c c c dr dr r ");
  CHECK(terms_without("paper", "L2") == "c c c r dr cr ");
  CHECK(terms_without("paper", "L3") == "c c c d d c ");
  CHECK(terms_without("published", "L3") == "c c c d d c ");
  CHECK(terms_without("published", "L4") == "c cr cr dr r cr ");
}

TEST_CASE("EWC stays finite under a penalty far too stiff for its rate, unless its importances are left unlimited") {
  const Dataset data = numbered_pictures({6, 6}, 9);
  const Settings stiff{{"method", "ewc"}, {"lambda", "1e9"}, {"epochs", "12"}, {"width", "4"}};
  CHECK(Training(data, with(stiff, {{"limit-importance", "on"}})).learn_all().losses.back() < 10);
  CHECK_ERROR(Training(data, stiff).learn_all(), "diverged");
}

TEST_CASE("CLUE's data term is cross-entropy on request") {
  // Just after they were recorded the logits have not moved, so their error is 0; cross-entropy over 3 classes is not.
  const Dataset data = numbered_pictures({4, 4}, 9);
  const Settings clue{{"method", "clue"}, {"variant", "published"}, {"epochs", "1"},
                      {"width", "4"},     {"augment", "none"},      {"lambda-data", "1"}};
  const auto second_loss = [&](const Settings& changes) {
    return Training(data, with(clue, changes)).learn_all().losses[1];
  };
  const double without = second_loss({{"lambda-data", "0"}});
  CHECK(second_loss({}) == doctest::Approx(without));
  CHECK(second_loss({{"data-loss", "ce"}}) > without + 0.3);
}

}  // namespace holdfast::testing

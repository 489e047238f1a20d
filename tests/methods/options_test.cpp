// Presets, ablations and coins: what the reference runs leave out.
#include <cmath>

#include "methods/trainer/storage/model_file.h"
#include "tests/methods/harness.h"

namespace holdfast::testing {
namespace {

// The named options as text, once all defaults are settled for a domain of 60 images.
std::string resolved(const Settings& settings, const std::vector<std::string>& names) {
  LearnerConfig config(settings);
  config.resolve_defaults(numbered_images({60}, 40), [](const std::string&) {});
  std::string text;
  for (const std::string& name : names)
    std::visit([&](const auto& value) { text += fmt::format("{} ", value); }, config.options.at(name).get());
  return text;
}

// How often a kernel ran in each epoch of the first domain, which has 200 steps an epoch.
std::vector<int64_t> launches_by_epoch(Settings settings, const std::string& kernel) {
  const Dataset data = numbered_images({200}, 9);
  settings.insert({{"batch-size", "1"}, {"width", "1"}, {"lr", "1e-6"}, {"buffer-size", "0"}});
  Training training(data, settings);
  std::vector<int64_t> launches;
  for (size_t epoch = 0, count = training.learner->begin_task(0); epoch < count; ++epoch) {
    Profile profile;
    training.runtime.executor().set_profile(&profile);
    for (training.learner->begin_epoch(epoch); training.learner->advance() > 0;) continue;
    launches.push_back(profile[kernel].launches);
  }
  return launches;
}

TensorFile weights_of(const Training& training) { return training.learner->method().working().save(); }

// How far the parameters are apart, as one vector.
double distance(const TensorFile& a, const TensorFile& b) {
  double squares = 0;
  for (const auto& [name, tensor] : a.tensors) {
    if (name.find("running") != std::string::npos) continue;
    const std::vector<float> ours = tensor.floats(), theirs = b.at(name).floats();
    for (size_t i = 0; i < ours.size(); ++i) squares += std::pow(ours[i] - theirs[i], 2);
  }
  return std::sqrt(squares);
}

// A file of a network with two heads of five outputs, in which every value of row i is 10 + i, or 20 + i in the second.
std::string write_numbered_heads(const ScratchFolder& scratch, const std::vector<std::string>& classes) {
  Runtime runtime = isolating_runtime();
  Model network(runtime.device(), {.width = 1, .outputs = 5, .heads = 2});
  network.initialize(1);
  TensorFile file = network.save();
  for (auto& [name, tensor] : file.tensors) {
    if (!name.starts_with("fc")) continue;
    std::vector<float> values = tensor.floats();
    for (size_t i = 0; i < values.size(); ++i) {
      const size_t row = i / (values.size() / 5);
      values[i] = static_cast<float>((name.starts_with("fc2") ? 20 : 10) + row);
    }
    tensor = HostTensor::of_floats(tensor.shape, values);
  }
  if (!classes.empty()) file.metadata = model_of(network, {classes, {9, 9}}).metadata;
  file.metadata.erase("holdfast_checksum");
  const std::filesystem::path path = scratch / "init.safetensors";
  file.write(path);
  return path;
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
  CHECK(resolved({{"preset", "processing"}, {"method", "derpp"}}, {"variant", "epochs", "lr", "momentum", "head"}) ==
        "paper 40 0.01 0.9 keep ");
  CHECK(LearnerConfig({{"preset", "icifar20"}, {"buffer-size", "60"}}).method_values ==
        "the paper's for a buffer of 50, the nearest that it has");
}

TEST_CASE("outside a preset, the buffer size picks the values and the run's length picks the coins") {
  CHECK(resolved({{"method", "dare++"}, {"variant", "paper"}, {"buffer-size", "50"}, {"epochs", "100"}},
                 {"variant", "lr", "alpha", "ema-rate", "ema-decay", "irs-sigma"}) == "paper 0.04 0.3 1 0.99 8 ");
}

TEST_CASE("under `paper`, each method's own defaults are those for iCIFAR-20 and a buffer of 200") {
  for (const MethodEntry& entry : methods()) {
    OptionList own;
    const MethodRecipe recipe = entry.recipe();
    recipe.declare(own);
    const LearnerConfig config(Settings{{"method", entry.names[0]}, {"variant", "paper"}});
    own.set("variant", "paper");
    CHECK(config.model_config.augmentation == Augmentation::crop_flip);
    for (const Option& option : own.options())
      CHECK_MESSAGE(config.options.at(option.name).get() == option.get(), entry.names[0], option.name);
  }
}

TEST_CASE("batches are offered along the bell, and averages updated at their rate") {
  if (open_test_device()->info().is_gpu) return;  // the coins are the host's, and these are many steps
  // An offer copies images and each head's logits; with no memory, nothing else copies rows.
  const auto bell = [](double distance) { return std::exp(-distance * distance / 2); };
  const Settings dare{{"variant", "paper"}, {"epochs", "3"}, {"irs-sigma", "1"}};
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
  const Dataset data = numbered_images({4, 4}, 9);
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
  CHECK(terms_without("tuned", "none") == "c c c cdr cdr cr ");
  CHECK(terms_without("tuned", "L1") == "c c c dr dr r ");
  CHECK(terms_without("tuned", "L4") == "c c c cdr cr cr ");
  CHECK(terms_without("published", "L3") == "c c c d d c ");
  CHECK(terms_without("published", "L4") == "c cr cr dr r cr ");
}

TEST_CASE("EWC stays finite under a penalty far too stiff for its rate, unless its importances are left unlimited") {
  const Dataset data = numbered_images({6, 6}, 9);
  const Settings stiff{{"method", "ewc"}, {"lambda", "1e9"}, {"epochs", "12"}, {"width", "4"}};
  CHECK(Training(data, stiff).learn_all().losses.back() < 10);
  CHECK_ERROR(Training(data, with(stiff, {{"limit-importance", "off"}})).learn_all(), "diverged");
  CHECK(resolved({{"method", "online-ewc"}, {"lambda", "10"}}, {"limit-importance"}) == "on ");
  CHECK(resolved(with(stiff, {{"variant", "paper"}}), {"limit-importance"}) == "off ");
}

TEST_CASE("CLUE's data term is cross-entropy on request") {
  // Just after they were recorded the logits have not moved, so their error is 0; cross-entropy over 3 classes is not.
  const Dataset data = numbered_images({4, 4}, 9);
  const Settings clue{{"method", "clue"}, {"variant", "published"}, {"epochs", "1"},
                      {"width", "4"},     {"augment", "none"},      {"lambda-data", "1"}};
  const auto second_loss = [&](const Settings& changes) {
    return Training(data, with(clue, changes)).learn_all().losses[1];
  };
  const double without = second_loss({{"lambda-data", "0"}});
  CHECK(second_loss({}) == doctest::Approx(without));
  CHECK(second_loss({{"data-loss", "ce"}}) > without + 0.3);
}

TEST_CASE("every method is tuned by default, and only DARE and CLUE have a published variant") {
  for (const MethodEntry& entry : methods()) {
    const std::string& name = entry.names[0];
    CHECK(resolved({{"method", name}}, {"variant", "augment", "lr-schedule"}) == "tuned shift cosine ");
    const bool is_published = name.starts_with("dare") || name == "clue";
    CHECK(resolved({{"method", name}, {"preset", "icifar20"}}, {"variant", "augment", "lr-schedule"}) ==
          fmt::format("{} crop-flip {} ", is_published ? "published" : "paper", name == "icarl" ? "step" : "constant"));
    if (!is_published) CHECK_ERROR(LearnerConfig({{"method", name}, {"variant", "published"}}), "tuned|paper, not");
  }
}

TEST_CASE("ImageNet's network gets the defaults for fine-tuning, unless the variant is another or a flag is given") {
  const ScratchFolder scratch;
  const auto options_for = [&](int width, Settings settings) {
    settings["init"] = scratch / fmt::format("{}.safetensors", width);
    if (!std::filesystem::exists(settings["init"])) {
      const auto cpu = open_cpu({.threads = 1});
      Model(*cpu, {width, Stem::imagenet, 2}).save().write(settings["init"]);
    }
    LearnerConfig config(settings);
    config.read_initial_weights();
    return fmt::format("{} {} {}", config.options.at("batch-norm").text(), config.method.options->clip_norm,
                       config.method.options->epochs);
  };
  CHECK(options_for(64, {}) == "frozen 1 12");
  CHECK(options_for(64, {{"method", "lwf"}, {"epochs", "3"}}) == "frozen 1 3");
  CHECK(options_for(64, {{"variant", "paper"}}) == "batch 0 50");
  CHECK(options_for(8, {}) == "batch 0 50");
}

TEST_CASE("AdamW has its own rate, momentum and weight decay, also in a preset, unless they are given") {
  const auto values = [](const Settings& settings) {
    return resolved(with(settings, {{"optimizer", "adamw"}}), {"lr", "momentum", "weight-decay"});
  };
  CHECK(values({}) == "0.001 0.9 0.01 ");
  CHECK(values({{"preset", "digits"}, {"method", "clue"}}) == "0.001 0.9 0.01 ");
  CHECK(values({{"lr", "0.5"}, {"momentum", "0"}, {"weight-decay", "0"}}) == "0.5 0 0 ");
}

// Every gradient is longer than the limit, so each step's length is the limit times its rate.
TEST_CASE("the rate falls along a cosine in each domain, and a long gradient is clipped") {
  const Dataset data = numbered_images({6, 6}, 9);
  Training training(
      data,
      {{"method", "sgd"}, {"epochs", "2"}, {"batch-size", "3"}, {"width", "2"}, {"lr", "2"}, {"clip-norm", "0.01"}});
  for (int step = 0; step < 8; ++step) {
    if (step % 4 == 0) training.learner->begin_task(step / 4);
    if (step % 2 == 0) training.learner->begin_epoch(step / 2 % 2);
    const TensorFile before = weights_of(training);
    training.learner->advance();
    training.learner->finish_steps();
    const double want = 0.01 * (1 + std::cos(M_PI * (step % 4 + 0.5) / 4));
    CHECK(distance(weights_of(training), before) / want == doctest::Approx(1).epsilon(1e-3));
  }
}

TEST_CASE("a gradient within the limit is not clipped") {
  const Dataset data = numbered_images({6}, 9);
  const Settings plain{{"method", "sgd"}, {"epochs", "3"}, {"width", "2"}};
  CHECK(Training(data, with(plain, {{"clip-norm", "1e6"}})).learn_all().losses ==
        Training(data, plain).learn_all().losses);
}

TEST_CASE("with frozen BatchNorm, every method learns and leaves the running statistics alone") {
  const Dataset data = numbered_images({4, 4}, 9);
  for (const Settings& settings : small_runs()) {
    INFO(name_of(settings));
    Training training(data, with(settings, {{"batch-norm", "frozen"}, {"clip-norm", "1"}, {"epochs", "1"}}));
    const TensorFile before = training.learner->method().evaluated().save();
    const TensorFile after = training.learn_all().learner->method().evaluated().save();
    CHECK(after.at("fc.bias").bytes != before.at("fc.bias").bytes);
    CHECK(after.at("bn1.running_mean").bytes == before.at("bn1.running_mean").bytes);
  }
}

TEST_CASE("in tuned DARE, the discrepancy moves only the heads as they diverge, and only the encoder as it adapts") {
  const Dataset data = numbered_images({6, 6}, 9);
  const auto after_step_in = [&](size_t epoch, const char* weight) {
    Training training(data,
                      {{"epochs", "3"}, {"width", "2"}, {"divergence-weight", weight}, {"adaptation-weight", weight}});
    training.learner->begin_task(1);
    training.learner->begin_epoch(epoch);
    training.learner->advance();
    training.learner->finish_steps();
    return weights_of(training);
  };
  for (const size_t epoch : {0, 1}) {
    const TensorFile without = after_step_in(epoch, "0"), with_it = after_step_in(epoch, "5");
    for (const std::string name : {"conv1.weight", "fc.weight", "fc2.weight"}) {
      CHECK((with_it.at(name).bytes != without.at(name).bytes) == (name.starts_with("fc") == (epoch == 0)));
    }
  }
}

// The stem's output is linear in an image's grey level, and the weights all but stand still.
TEST_CASE("tuned CLUE's running statistics are of the newest domain as much as of the memory") {
  const Dataset data = numbered_images({16, 4}, 9);  // mean grey levels of 7.5 and 17.5
  Training training(data, {{"method", "clue"}, {"epochs", "80"}, {"batch-size", "4"}, {"width", "1"}, {"lr", "1e-9"}});
  const auto mean_after = [&](int domain) {
    training.learn(domain);
    return weights_of(training).at("bn1.running_mean").floats()[0];
  };
  const double first = mean_after(0), second = mean_after(1);
  CHECK(7.5 * second / first == doctest::Approx(12.5).epsilon(0.1));
}

TEST_CASE("--init gives each class the head rows of its name, and new rows to the others") {
  const Dataset data = numbered_images({3}, 9);  // of a, b and c
  const ScratchFolder scratch;
  // For each row of each tensor of the heads: its number in the file, or - if it is new.
  const auto rows_from = [&](const std::vector<std::string>& classes, const char* head, const char* variant) {
    const TensorFile weights = weights_of(
        Training(data, {{"init", write_numbered_heads(scratch, classes)}, {"head", head}, {"variant", variant}}));
    std::string text;
    for (const char* name : {"fc.weight", "fc.bias", "fc2.weight", "fc2.bias"}) {
      const std::vector<float> values = weights.at(name).floats();
      const size_t size = values.size() / weights.at(name).shape[0];
      for (size_t last = size - 1; last < values.size(); last += size) {
        text += values[last] < 10 ? "-" : std::to_string(static_cast<int>(values[last]) % 10);
      }
      text += ' ';
    }
    return text;
  };
  for (const char* variant : {"tuned", "paper"}) {
    CHECK(rows_from({"x", "c", "y", "A", "z"}, "classes", variant) == "3-1 3-1 3-1 3-1 ");
    CHECK(rows_from({"x", "c", "y", "a"}, "keep", variant) == "3-1-4 3-1-4 3-1-4 3-1-4 ");
    CHECK(rows_from({}, "keep", variant) == "01234 01234 01234 01234 ");
  }
}

TEST_CASE("a score ranks only the outputs that name a class") {
  Dataset data = numbered_images({4}, 9);
  data.labels = {2, 2, 2, 0};  // of the first three outputs, the third is the largest; the fifth is larger still
  const ScratchFolder scratch;
  const Training training(data, {{"init", write_numbered_heads(scratch, {})}, {"head", "keep"}});
  CHECK(training.learner->score(data.domains[0].test).accuracy() == 0.75);
}

}  // namespace holdfast::testing

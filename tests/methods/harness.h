// Whole runs on the device under test, configured as the command line would.
#pragma once

#include <numeric>

#include "data/loader/load.h"
#include "methods/trainer/config.h"
#include "methods/trainer/learner.h"
#include "tests/support/check_op.h"
#include "tests/support/scratch.h"

namespace holdfast::testing {

inline Dataset golden_data(const std::string& name) {
  return load_dataset({.source = tests_folder() / "golden" / name, .cache = false});
}

// Images of one grey level each, which is their row; so a test can tell which one it holds.
inline Dataset numbered_images(const std::vector<int>& domain_sizes, int side) {
  const int rows = std::accumulate(domain_sizes.begin(), domain_sizes.end(), 0);
  Dataset data{.size = {side, side}, .classes = {"a", "b", "c"}};
  const auto pixels = allocate_host(rows * data.size.bytes(), {});
  for (const int size : domain_sizes) {
    Domain& domain = data.domains.emplace_back();
    for (int i = 0; i < size; ++i) {
      const auto row = static_cast<int32_t>(data.rows());
      std::fill_n(pixels.get() + row * data.size.bytes(), data.size.bytes(), static_cast<std::byte>(row));
      domain.train.push_back(row);
      data.labels.push_back(row % 3);
    }
    domain.test = domain.train;
  }
  data.pixels = pixels;
  return data;
}

inline Settings with(Settings settings, const Settings& changes) {
  for (const auto& [name, text] : changes) settings[name] = text;
  return settings;
}

// Options under which every random choice matters: uneven batches, augmentation, partial draws, eviction, coins.
inline std::vector<Settings> small_runs() {
  std::vector<Settings> runs;
  for (const MethodEntry& entry : methods()) {
    const LearnerConfig defaults(Settings{{"method", entry.names[0]}});
    for (const char* variant : {"tuned", "paper", "published"}) {
      if (variant == std::string("published") && !defaults.method.options->has_published_variant) continue;
      Settings settings{{"method", entry.names[0]}, {"variant", variant}, {"epochs", "3"},
                        {"batch-size", "3"},        {"width", "4"},       {"lr", "0.01"},
                        {"momentum", "0.9"},        {"buffer-size", "5"}, {"replay-batch-size", "2"},
                        {"ema-rate", "0.5"},        {"irs-sigma", "0.6"}};
      std::erase_if(settings, [&](const auto& setting) { return !defaults.options.has(setting.first); });
      runs.push_back(settings);
    }
  }
  return runs;
}

inline std::string name_of(const Settings& settings) { return LearnerConfig(settings).describe_method(); }

class Training {
 public:
  Training(const Dataset& data, const Settings& settings, DType dtype = DType::f32,
           std::unique_ptr<Device> device = open_test_device(), MethodRecipe (*unregistered)() = nullptr)
      : config(unregistered != nullptr ? LearnerConfig({{"unregistered"}, "", unregistered}, settings)
                                       : LearnerConfig(settings)),
        runtime(std::move(device), dtype, config.runtime.executor),
        data_(data) {
    config.read_initial_weights();
    const auto notice = [this](const std::string& text) { notices += text + "\n"; };
    losses.reserve(1000);
    terms.reserve(1000);
    learner.emplace(runtime, data, config.resolve_defaults(data, notice), config.method,
                    Learner::Observer{notice, [this](const StepRecord& record) { note(record); }});
  }

  void learn(int task) {
    for (size_t epoch = 0, count = learner->begin_task(task); epoch < count; ++epoch) {
      for (learner->begin_epoch(epoch); learner->advance() > 0;) continue;
    }
    learner->end_task();
  }
  Training& learn_all() {
    for (int task = 0; task < std::ssize(data_.domains); ++task) learn(task);
    return *this;
  }
  Values logits(std::span<const int32_t> rows) const {
    Values all;
    learner->inference().for_each_logits(
        rows, 8, [&](size_t, std::span<const float> some) { all.insert(all.end(), some.begin(), some.end()); });
    return all;
  }
  double latest_term(std::string_view name) const {
    const std::vector<std::string_view> names = learner->method().terms();
    return latest_terms_.at(std::find(names.begin(), names.end(), name) - names.begin()).value();
  }

  LearnerConfig config;
  Runtime runtime;
  std::optional<Learner> learner;
  Values losses;
  std::vector<uint64_t> terms;  // of each step, a bit for each that it had
  std::string notices;

 private:
  void note(const StepRecord& record) {
    losses.push_back(record.loss);
    latest_terms_.assign(record.terms.begin(), record.terms.end());
    terms.push_back(0);
    for (size_t i = 0; i < record.terms.size(); ++i) terms.back() |= uint64_t{record.terms[i].has_value()} << i;
  }

  const Dataset& data_;
  std::vector<std::optional<float>> latest_terms_;
};

}  // namespace holdfast::testing

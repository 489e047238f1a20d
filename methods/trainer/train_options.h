// A run's options, besides those of its Learner, and what follows from their scopes.
#pragma once

#include "data/loader/load.h"
#include "methods/trainer/config.h"

namespace holdfast {

struct TrainOptions {
  DataRequest data;
  std::string out;
  bool together = false, analyze = false, tensorboard = false;
  double checkpoint_seconds = 0;

  void declare(OptionList& list);
  // `data`, completed from the Learner's options once those have read any initial weights.
  DataRequest request_for(const LearnerConfig& config) const;
};

// Settings as `train` would understand them. Throws as it would.
struct RunOptions {
  explicit RunOptions(const Settings& settings)
      : learner(settings, [this](OptionList& list) { train.declare(list); }) {}
  // Of the method that the settings name, or of the default one if this program has no such method.
  static RunOptions defaults_for(const Settings& settings);

  TrainOptions train;
  LearnerConfig learner;
};

// Those of a run's settings whose scope is wanted. An unknown option has the default scope.
Settings options_where(Settings settings, const std::function<bool(const OptionScope&)>& is_wanted);
// Throws for a change that cannot be made at that time.
Settings changed(Settings settings, const Settings& changes, Changes when);

}  // namespace holdfast

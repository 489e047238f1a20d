// A run's options, besides those of its Learner, and which of them all may change later.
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

// The options that may be given to a run that goes on, and to one that learns more. The latter also takes `old-data`.
extern const std::vector<std::string> kResumeOptions, kLearnOptions;
// Throws for a change that is not among those `allowed`.
Settings changed(Settings settings, const Settings& changes, const std::vector<std::string>& allowed);

}  // namespace holdfast

#pragma once

#include "methods/trainer/trainer.h"

namespace holdfast::sweep {

// Settings as `train` would understand them. Throws as it would.
struct RunOptions {
  explicit RunOptions(const Settings& settings)
      : learner(settings, [this](OptionList& list) { train.declare(list); }) {}

  TrainOptions train;
  LearnerConfig learner;
};

}  // namespace holdfast::sweep

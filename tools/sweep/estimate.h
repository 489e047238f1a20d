// How long runs would take, from timing a few of their steps.
#pragma once

#include "tools/sweep/crew.h"

namespace holdfast::sweep {

class Estimator {
 public:
  explicit Estimator(std::string device) : device_(std::move(device)) {}

  // Runs that differ only in seed, rates and weights are timed once. Throws if the run cannot start.
  double seconds_of(Settings settings);

 private:
  std::string device_;
  std::map<Settings, double> known_;
};

// Until the last has ended, if each goes in turn to the worker that is free first.
double seconds_in_all(std::span<const double> runs, const Crew& crew);

}  // namespace holdfast::sweep

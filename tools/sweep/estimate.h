// How long runs would take, from timing a few of their steps.
#pragma once

#include "tools/sweep/worker_pool.h"

namespace holdfast::sweep {

struct Estimate {
  std::map<size_t, double> seconds;  // of each run that is to be done, by Entry::number
  std::vector<std::string> failures;
  double total = 0;  // until the last has ended

  // Runs that differ only in seed, rates and weights are timed once. `progress` gets the share that is timed.
  static Estimate of(const Plan& plan, const WorkerPool& pool, const std::function<void(double)>& progress);
};

}  // namespace holdfast::sweep

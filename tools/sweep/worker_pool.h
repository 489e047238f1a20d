// Hands runs to worker processes, and deals with those that fail or die.
#pragma once

#include "tools/sweep/plan.h"

namespace holdfast::sweep {

struct WorkerPool {
  std::vector<std::string> devices;  // a worker for each
  int pack = 1;                      // how many runs each has at a time

  // For this machine. `jobs` and `pack` are 0 unless the user gave them.
  static WorkerPool of(const Plan& plan, int jobs, int pack);
  std::string describe() const;
};

struct WorkerPoolObserver {
  std::function<void(const std::string&)> notice;  // it may repeat itself
  std::function<void(const Entry&, const Outcome&)> ended;
  // Several times a second. `done` counts runs, in part too.
  std::function<void(double done, size_t running)> progress;
  std::function<bool()> should_stop;
};

// Returns when each has ended or, after `should_stop`, has been saved. Each has a job.
void run_all(const Plan& plan, std::span<const Entry* const> entries, const WorkerPool& pool,
             const WorkerPoolObserver& observer);

}  // namespace holdfast::sweep

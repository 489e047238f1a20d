// Submits a sweep's unfinished runs as job arrays. Each job is `holdfast sweep --share NUMBERS`.
#pragma once

#include "tools/sweep/plan.h"

namespace holdfast::sweep {

struct JobArray {
  std::string id;
  size_t jobs, runs;
  std::filesystem::path logs;
};

// `flags` are the words that made the plan from its file, and `pack` is 0 unless the user gave it.
void submit(const Plan& plan, std::span<const std::string> flags, int pack,
            const std::function<void(const JobArray&)>& submitted);

}  // namespace holdfast::sweep

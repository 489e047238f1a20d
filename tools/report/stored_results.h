#pragma once

#include <filesystem>

#include "methods/trainer/results.h"

namespace holdfast::report {

bool has_results(const std::filesystem::path& folder);

// A folder's results.json, which nothing else in the program parses.
// That file knows nothing of a run in its first task, or of one that has begun to `learn` tasks past its own, up to
// `last_task_begun`; theirs come from the checkpoint.
Results read_results(const std::filesystem::path& folder, double last_task_begun = 0);

}  // namespace holdfast::report

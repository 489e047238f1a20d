#pragma once

#include <filesystem>

#include "methods/trainer/results.h"

namespace holdfast::report {

bool has_results(const std::filesystem::path& folder);

// A folder's results.json, of this release or an earlier one.
// That file knows nothing of a run in its first lesson, or of one that has begun to `learn` lessons past its own, up to
// `last_lesson_begun`; theirs come from the checkpoint.
Results read_results(const std::filesystem::path& folder, double last_lesson_begun);

}  // namespace holdfast::report

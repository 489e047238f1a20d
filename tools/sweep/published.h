// The values that a paper prints for a sweep's rows; docs/sweeps.md defines their file.
#pragma once

#include "tools/sweep/grid.h"

namespace holdfast::sweep {

// For each row, its numbers as they are written, under METRIC and METRIC_sd. Empty if the sweep names no file.
std::vector<Settings> read_published(const SweepFile& file, std::span<const Row> rows);

}  // namespace holdfast::sweep

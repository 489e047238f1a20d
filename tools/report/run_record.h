// All that a report shows of one run folder.
#pragma once

#include <filesystem>

#include "methods/trainer/results.h"
#include "tools/report/measure.h"

namespace holdfast::report {

struct RunRecord {
  std::filesystem::path folder;
  Results results;
  std::vector<std::string> terms;  // of the loss
  // Every run has the same ones, though some may be empty. The key `at` counts tasks: 1.5 is halfway through the
  // second, so runs with different numbers of steps line up.
  std::map<std::string, Measure> measures;

  static RunRecord read(const std::filesystem::path& folder);
};

}  // namespace holdfast::report

// From a sweep's axes to its rows, with every option checked. It reads no data.
#pragma once

#include "tools/sweep/sweep_file.h"

namespace holdfast::sweep {

constexpr int kMostRuns = 20'000;

// One way to run a row: all of a run's options but its seed and its folder.
struct Candidate {
  std::string label;  // its tuned options
  Settings settings;  // each spelt as results.json would

  bool operator==(const Candidate&) const = default;
};

struct Row {
  std::vector<std::string> labels;    // one for each axis of the grid; empty where it collapsed
  std::vector<Candidate> candidates;  // with more than one, trials choose
};

std::vector<Row> expand(const SweepFile& file);

}  // namespace holdfast::sweep

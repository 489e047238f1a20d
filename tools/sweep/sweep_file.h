// A sweep as its file and the flags describe it; docs/sweeps.md defines the file.
#pragma once

#include <filesystem>

#include "engine/core/options.h"

namespace holdfast::sweep {

// An option's value, and where it was given.
struct Assignment {
  std::string name, text, place;
};

struct Axis {
  struct Value {
    std::string name;  // empty if its options name it
    std::vector<Assignment> options;
    std::vector<Axis> tuning;
  };

  std::string name, place;
  std::vector<Value> values;
};

struct SweepFile {
  std::filesystem::path path, out, published;
  std::string text;
  std::vector<int64_t> seeds{0, 1, 2}, trial_seeds;
  std::vector<std::string> metrics{"last_accuracy", "last_task_accuracy", "average_forgetting", "bwt", "forgetting"};
  std::vector<Assignment> options, flags;
  std::vector<Axis> grid, tuning;
  Assignment validation{"validation", "0.1"};
  Settings slurm;
  int64_t at_once = 0;       // of Slurm's jobs; 0 for no limit
  bool is_narrowed = false;  // flags have left out some of the file's rows

  // `flags` are options of `train`, and `option_names` those of all methods.
  static SweepFile read(const std::filesystem::path& path, const Settings& flags,
                        std::span<const std::string> option_names);

  std::string name() const { return path.stem(); }
};

// What a table can show of a run.
extern const std::vector<std::string> kMetrics;

}  // namespace holdfast::sweep

// A run folder's contents, in memory.
#pragma once

#include <set>

#include "methods/trainer/storage/checkpoint.h"

namespace holdfast::capi {

struct RunSnapshot {
  // The checksums of checkpoints that may be written over, since the run in memory came from them.
  using Ancestors = std::set<std::string>;

  Checkpoint checkpoint;
  std::shared_ptr<const TensorFile> model;  // null before the first domain's end
  std::string steps;                        // steps.csv

  static RunSnapshot read(const std::filesystem::path& folder, Ancestors& ancestors);
  void write(const std::filesystem::path& folder, Ancestors& ancestors) &&;
};

}  // namespace holdfast::capi

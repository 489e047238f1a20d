// The runs that a release of format 1 finished. Their folders are named by that program's own bytes, so they are known
// by what their checkpoints say.
#pragma once

#include "methods/trainer/history.h"
#include "tools/sweep/job.h"

namespace holdfast::sweep {

class EarlierRuns {
 public:
  explicit EarlierRuns(const std::filesystem::path& out);

  bool empty() const { return runs_.empty(); }
  // The folder of the one that had the job's options, images and weights. There was no tuned variant then, so a job
  // that names none takes `paper`.
  std::optional<std::filesystem::path> find(const Job& job, bool is_trial);

 private:
  struct StoredRun {
    std::filesystem::path folder;
    Settings options;
  };
  // What a job's settings come to, at any seed.
  struct Resolved {
    Settings options;
    DataRequest request;
    bool holds_back_at_random = false;
  };

  const Resolved& resolve(Settings settings);
  bool had_images(const std::filesystem::path& folder, const DataRequest& request);

  std::vector<StoredRun> runs_;
  std::map<Settings, Resolved> resolved_;
  std::map<std::string, bool> images_found_;  // by their place and their digests
};

}  // namespace holdfast::sweep

// One run of a sweep. Its folder is named by all that decides its result, so whatever is in there is current.
#pragma once

#include <filesystem>

#include "data/loader/load.h"
#include "engine/core/options.h"

namespace holdfast::sweep {

// In the folder of each job that a worker has taken up.
constexpr const char* kLockFileName = "sweep.lock";

struct Job {
  Settings settings;  // all but `out`
  std::filesystem::path folder;
  uint64_t images = 0, weights = 0;  // the digests that its worker must find
};

// Without the paths, which count by their content, and the options that change no bit.
Settings deciding_options(Settings settings);
// Of all rows and their labels, which no seed changes.
uint64_t digest_of_images(const Dataset& data);
// Of the --init file, or 0.
uint64_t digest_of_weights(const Settings& settings);

class JobMaker {
 public:
  JobMaker(std::filesystem::path out, LoadObserver observer);

  // Loads each data set once. Throws if it, or the weights, cannot be read.
  Job make(Settings settings, int64_t seed);

 private:
  struct Inputs {
    uint64_t images = 0, splits = 0, weights = 0;
    std::exception_ptr error;
  };

  const Inputs& inputs_of(const Settings& settings);

  std::filesystem::path out_;
  LoadObserver observer_;
  std::vector<std::string> data_options_;
  std::map<Settings, Inputs> inputs_;
};

}  // namespace holdfast::sweep

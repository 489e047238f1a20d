// The main job: load the data, learn its domains in order, and after each evaluate and save.
#pragma once

#include "data/load.h"
#include "methods/training/config.h"
#include "methods/training/run_folder.h"

namespace holdfast {

struct TrainOptions {
  DataRequest data;
  std::string out;

  void declare(OptionList& list);
};

struct Progress {
  std::string_view domain, stage;
  int domain_index, domain_count, epoch_index, epoch_count;
  int64_t pictures;  // new ones, in the whole run
  double done;       // the share of the run's work
};

struct TrainObserver {
  LoadObserver loading;
  std::function<void(const std::string&)> notice = [](const std::string&) {};
  // What the run will do, a line at a time, before its first step.
  std::function<void(const std::string&)> plan = [](const std::string&) {};
  // After every step. Returning false stops the run, which keeps what was saved after the last whole domain.
  std::function<bool(const Progress&)> progress = [](const Progress&) { return true; };
  std::function<void(const Results&)> domain_done = [](const Results&) {};
};

// What a method is given to learn in turn: the domains, or all of them as one.
Dataset lessons_of(Dataset data, const MethodOptions& method);

Results train(const Settings& settings, const TrainObserver& observer = {},
              const Registry& registry = builtin_methods());

}  // namespace holdfast

// The files of a run; docs/formats.md defines them.
#pragma once

#include <fstream>

#include "methods/training/learner.h"

namespace holdfast {

struct Results {
  std::string method;
  std::vector<std::pair<std::string, Option::Value>> options;
  std::vector<std::string> domains, classes;
  std::vector<std::string> lessons;        // what is learnt in turn: the domains, or all of them as one
  std::vector<std::vector<Score>> scores;  // on every domain, after each lesson so far
  int64_t parameters = 0;
  std::string device;
  double seconds = 0;

  AccuracyMatrix matrix(double (Score::*measure)() const = &Score::accuracy) const;
  Metrics metrics(double (Score::*measure)() const = &Score::accuracy) const;
};

class RunFolder {
 public:
  // Throws if the folder holds a run or cannot be one. It touches nothing, so it can come before the data is loaded.
  static void require_unused(const std::filesystem::path& folder);

  RunFolder(std::filesystem::path folder, std::span<const std::string_view> term_names);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  // A run that failed before its first step leaves nothing, so that the same --out can be tried again.
  ~RunFolder();

  std::filesystem::path model_path() const;
  void append(const StepRecord& record);
  void write(const Results& results);

 private:
  void require_log_written();

  std::filesystem::path folder_;
  std::ofstream log_;
  std::string line_;  // kept for its capacity
  bool has_steps_ = false;
};

}  // namespace holdfast

// What a run has measured so far. A lesson is what is learnt in one go: a domain, or several taken together.
#pragma once

#include "engine/options.h"
#include "methods/training/metrics.h"

namespace holdfast {

struct Results {
  std::string method;
  std::vector<std::pair<std::string, Option::Value>> options;
  std::vector<std::string> domains, classes;
  std::vector<int> lesson_of;                  // of each domain; it never falls
  AccuracyMatrix accuracy, balanced_accuracy;  // a row for each lesson learnt
  std::vector<Score> latest;                   // on each domain; empty where it was not measured
  int64_t parameters = 0;
  std::string device;
  double seconds = 0;

  int lesson_count() const { return lesson_of.empty() ? 0 : lesson_of.back() + 1; }
  int lessons_learnt() const { return static_cast<int>(accuracy.size()); }
  bool is_finished() const { return lessons_learnt() == lesson_count(); }
  std::string lesson_name(int lesson) const;
  Metrics metrics() const { return Metrics::of(accuracy, lesson_of); }
  // The options that have a value, as they would be typed.
  Settings settings() const;

  void add_domain(const std::string& name, int lesson);
  void add_row(std::vector<Score> scores);
  // results.json, once a lesson is learnt; docs/formats.md defines it.
  std::string to_json() const;
};

}  // namespace holdfast

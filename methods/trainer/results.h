// What a run has measured so far. A lesson is what is learnt in one go: a domain, or several taken together.
#pragma once

#include "engine/core/options.h"
#include "methods/trainer/metrics.h"

namespace holdfast {

struct Results {
  std::string method;
  std::vector<std::pair<std::string, Option::Value>> options;
  std::vector<std::string> domains, classes;
  Lessons lessons;
  std::vector<int> lesson_of;                  // in which each domain is first learnt; it never falls
  AccuracyMatrix accuracy, balanced_accuracy;  // a row for each lesson learnt
  std::vector<Score> latest;                   // on each domain; empty where it was not measured
  std::vector<std::string> unscored;           // and there, why not
  int64_t parameters = 0;
  std::string device;
  double seconds = 0;

  int lesson_count() const { return static_cast<int>(lessons.size()); }
  int lessons_learnt() const { return static_cast<int>(accuracy.size()); }
  int domains_learnt() const;
  bool is_finished() const { return lessons_learnt() == lesson_count(); }
  std::string lesson_name(int lesson) const;
  Metrics metrics() const { return Metrics::of(accuracy, lessons, classes.size()); }
  // The options that have a value, as they would be typed.
  Settings settings() const;

  // `lesson` is the last one, or the next.
  void add_domain(const std::string& name, int lesson);
  void add_to_lesson(int domain, int lesson);
  void add_row(std::vector<Score> scores);
  // results.json, once a lesson is learnt; docs/formats.md defines it.
  std::string to_json() const;
};

}  // namespace holdfast

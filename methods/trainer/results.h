// What a run has measured so far. A task is what is learnt in one go: a domain, or several taken together.
#pragma once

#include "engine/core/options.h"
#include "methods/trainer/metrics.h"

namespace holdfast {

struct Results {
  std::string method;
  std::vector<std::pair<std::string, Option::Value>> options;
  std::vector<std::string> domains, classes;
  Tasks tasks;
  std::vector<int> task_of;                    // in which each domain is first learnt; it never falls
  AccuracyMatrix accuracy, balanced_accuracy;  // a row for each task learnt
  std::vector<Score> latest;                   // on each domain; empty where it was not measured
  std::vector<std::string> unscored;           // and there, why not
  int64_t parameters = 0;
  std::string device;
  double seconds = 0;

  int task_count() const { return static_cast<int>(tasks.size()); }
  int tasks_learnt() const { return static_cast<int>(accuracy.size()); }
  int domains_learnt() const;
  bool is_finished() const { return tasks_learnt() == task_count(); }
  std::string task_name(int task) const;
  Metrics metrics() const { return Metrics::of(accuracy, tasks, classes.size()); }
  // The options that have a value, as they would be typed.
  Settings settings() const;

  // `task` is the last one, or the next.
  void add_domain(const std::string& name, int task);
  void add_to_task(int domain, int task);
  void add_row(std::vector<Score> scores);
  // results.json, once a task is learnt; docs/formats.md defines it.
  std::string to_json() const;
};

}  // namespace holdfast

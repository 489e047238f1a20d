// What a run has measured so far. A task is what is learnt in one go: a domain, or several taken together.
// With --tasks, each of the run's domains is a range of classes, with their images from all the domains of the data.
#pragma once

#include "engine/core/options.h"
#include "methods/trainer/metrics.h"

namespace holdfast {

struct Results {
  std::string method;
  std::vector<std::pair<std::string, Option::Value>> options;
  std::vector<std::string> domains, classes;
  Tasks tasks;                                 // domains are numbered in the order in which these first have them
  AccuracyMatrix accuracy, balanced_accuracy;  // a row for each task learnt
  std::vector<Score> latest;                   // on each domain; empty where it was not measured
  std::vector<std::string> unscored;           // and there, why not
  std::vector<Range> task_classes;             // of each domain; empty without --tasks
  AccuracyMatrix task_accuracy;                // likewise: with the task known
  int64_t parameters = 0;
  std::string device;
  double seconds = 0;

  int task_count() const { return static_cast<int>(tasks.size()); }
  int tasks_learnt() const { return static_cast<int>(accuracy.size()); }
  // How many domains the first `count` tasks have; they are the first ones.
  int domains_learnt(int count) const;
  int domains_learnt() const { return domains_learnt(tasks_learnt()); }
  // In which a domain is first learnt, and the same for each.
  int first_task_of(int domain) const;
  std::vector<int> first_tasks() const;
  bool is_finished() const { return tasks_learnt() == task_count(); }
  bool is_class_incremental() const { return !task_classes.empty(); }
  // Those that a domain's images may be of.
  Range classes_of(int domain) const {
    return is_class_incremental() ? task_classes[domain] : Range{0, std::ssize(classes)};
  }
  // What its user calls a domain.
  std::string_view noun() const { return is_class_incremental() ? "task" : "domain"; }
  std::string task_name(int task) const;
  Metrics metrics() const { return Metrics::of(accuracy, tasks, classes.size()); }
  // The mean over the domains learnt, with the task known. NaN without --tasks.
  double last_task_accuracy() const { return Metrics::of(task_accuracy, tasks, classes.size()).last_accuracy; }
  // Under their names in results.json; NaN if one was not measured.
  std::map<std::string, double> named_metrics() const;
  // The options that have a value, as they would be typed.
  Settings settings() const;

  // Throws unless more data may come with this value of --tasks.
  void require_same_scenario(int more_tasks) const;
  // `task` is the last one, or the next.
  void add_domain(const std::string& name, int task, Range its_classes = {});
  void add_to_task(int domain, int task);
  void add_row(std::vector<Score> scores);
  // results.json, once a task is learnt; docs/formats.md defines it.
  std::string to_json() const;
};

}  // namespace holdfast

#include "methods/trainer/results.h"

#include <algorithm>
#include <cmath>

#include "kernels/base/error.h"
#include "methods/trainer/storage/json.h"

namespace holdfast {
namespace {

constexpr int kResultsFormat = 1;

}  // namespace

int Results::domains_learnt(int count) const {
  int last = -1;
  for (const std::vector<int>& task : std::span(tasks).first(count)) last = std::max(last, std::ranges::max(task));
  return last + 1;
}

int Results::first_task_of(int domain) const {
  const auto has_it = [&](const std::vector<int>& task) { return std::ranges::count(task, domain) > 0; };
  return static_cast<int>(std::ranges::find_if(tasks, has_it) - tasks.begin());
}

std::vector<int> Results::first_tasks() const {
  std::vector<int> firsts(domains.size());
  for (int domain = 0; domain < std::ssize(domains); ++domain) firsts[domain] = first_task_of(domain);
  return firsts;
}

std::string Results::task_name(int task) const {
  const std::vector<int>& members = tasks[task];
  const std::string& first = domains[members.front()];
  if (members.size() == 1) return first;
  if (members.size() == domains.size()) return fmt::format("all {}s", noun());
  const auto is_gap = [](int domain, int next) { return next != domain + 1; };
  return std::adjacent_find(members.begin(), members.end(), is_gap) == members.end()
             ? fmt::format("{} to {}", first, domains[members.back()])
             : fmt::format("{} and {} more", first, members.size() - 1);
}

std::map<std::string, double> Results::named_metrics() const {
  const Metrics scores = metrics();
  std::map<std::string, double> named{
      {"last_accuracy", scores.last_accuracy},
      {"average_forgetting", scores.average_forgetting.value_or(NAN)},
      {"bwt", scores.backward_transfer.value_or(NAN)},
      {"forgetting", scores.forgetting.value_or(NAN)},
      {"forward_transfer", scores.forward_transfer.value_or(NAN)},
      {"average_incremental_accuracy", scores.average_incremental_accuracy.value_or(NAN)}};
  if (is_class_incremental()) named["last_task_accuracy"] = last_task_accuracy();
  return named;
}

Settings Results::settings() const {
  Settings typed;
  for (const auto& [name, value] : options) {
    const std::string text = std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
    if (!text.empty()) typed[name] = text;
  }
  return typed;
}

void Results::require_same_scenario(int more_tasks) const {
  if (is_class_incremental() == (more_tasks > 0)) return;
  fail(ErrorKind::usage,
       "the run was trained {} --tasks, and goes on so; `train --init` starts a new run from its weights",
       is_class_incremental() ? "with" : "without");
}

void Results::add_domain(const std::string& name, int task, Range its_classes) {
  add_to_task(static_cast<int>(domains.size()), task);
  domains.push_back(name);
  if (!its_classes.empty()) task_classes.push_back(its_classes);
  latest.emplace_back();
  unscored.emplace_back();
  for (AccuracyMatrix* matrix : {&accuracy, &balanced_accuracy, &task_accuracy}) {
    for (std::vector<double>& row : *matrix) row.push_back(NAN);
  }
}

void Results::add_to_task(int domain, int task) {
  tasks.resize(task + 1);
  tasks.back().push_back(domain);
}

void Results::add_row(std::vector<Score> scores) {
  latest = std::move(scores);
  const auto append = [&](AccuracyMatrix& matrix, double (Score::*measure)() const) {
    std::ranges::transform(latest, std::back_inserter(matrix.emplace_back()), measure);
  };
  append(accuracy, &Score::accuracy);
  append(balanced_accuracy, &Score::balanced_accuracy);
  if (is_class_incremental()) append(task_accuracy, &Score::task_accuracy);
}

std::string Results::to_json() const {
  Json values = Json::object(), recall, test_counts, class_test_counts, intervals, reasons;
  for (const auto& option : options)
    std::visit([&](const auto& value) { values[option.first] = value; }, option.second);
  for (const Score& score : latest) {
    test_counts.push_back(score.total());
    class_test_counts.push_back(score.images);
    intervals.push_back(bounds_of(score.interval()));
    recall.emplace_back();
    for (size_t label = 0; label < classes.size(); ++label) recall.back().push_back(score.recall(label).value_or(NAN));
  }
  for (const std::string& reason : unscored) reasons.push_back(reason.empty() ? Json() : Json(reason));
  const auto square = [&](AccuracyMatrix matrix) {
    matrix.resize(task_count(), std::vector<double>(domains.size(), NAN));  // which JSON spells null
    return matrix;
  };
  Json json = {{"format", kResultsFormat},
               {"version", HOLDFAST_VERSION},
               {"method", method},
               {"options", values},
               {"domains", domains},
               {"classes", classes},
               {"lesson_of_domain", first_tasks()},
               {"lessons", tasks},
               {"domains_learnt", domains_learnt()},
               {"accuracy_matrix", square(accuracy)}};
  if (is_class_incremental())
    json.update({{"task_classes", labels_in(task_classes)}, {"task_accuracy_matrix", square(task_accuracy)}});
  for (const auto& [name, value] : named_metrics()) json[name] = value;
  json.update({{"last_accuracy_interval", bounds_of(mean_accuracy(std::span(latest).first(domains_learnt())))},
               {"balanced_accuracy_matrix", square(balanced_accuracy)},
               {"recall", recall},
               {"test_counts", test_counts},
               {"class_test_counts", class_test_counts},
               {"accuracy_intervals", intervals},
               {"unscored", reasons},
               {"parameters", parameters},
               {"device", device},
               {"seconds", seconds}});
  return to_text(json, 2) + "\n";
}

}  // namespace holdfast

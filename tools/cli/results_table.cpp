#include "tools/cli/results_table.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "kernels/base/format.h"
#include "tools/cli/console.h"

namespace holdfast::cli {
namespace {

using Cells = std::vector<std::string>;

// The first column goes to the left, and the others to the right.
void print_table(std::vector<Cells> rows) {
  std::vector<int> widths(rows[0].size(), 5);
  for (Cells& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], display_width(row[i] = printable(row[i])));
  }
  for (const Cells& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - display_width(row[i]), ' ');
      fmt::print("{}", i == 0 ? row[i] + padding : "  " + padding + row[i]);
    }
    fmt::print("\n");
  }
}

template <class Items, class Format>
Cells row_of(std::string name, const Items& items, Format format) {
  Cells row{std::move(name)};
  for (const auto& item : items) row.push_back(std::invoke(format, item));
  return row;
}

std::string percent(double fraction) { return std::isnan(fraction) ? "-" : fmt::format("{:.1f}", 100 * fraction); }
std::string count_of(const Score& score) { return std::to_string(score.total()); }
std::string interval_of(const Score& score) {
  const Interval interval = score.interval();
  return score.total() == 0 ? "-" : fmt::format("{}-{}", percent(interval.low), percent(interval.high));
}

std::vector<Cells> matrix_table(const Results& results, const char* measure, const AccuracyMatrix& matrix) {
  fmt::print("{} in %, on each {} (columns) after learning each (rows)\n", measure, results.noun());
  std::vector<Cells> rows{row_of("", results.domains, std::identity())};
  for (int i = 0; i < std::ssize(matrix); ++i) rows.push_back(row_of(results.task_name(i), matrix[i], percent));
  return rows;
}

void print_mean(std::string_view name, std::span<const Score> scores) {
  if (const Interval mean = mean_accuracy(scores); !std::isnan(mean.value)) {
    int64_t images = 0;
    for (const Score& score : scores) images += score.total();
    fmt::print("{} {}% (95% interval {} to {}, on {})\n", name, percent(mean.value), percent(mean.low),
               percent(mean.high), counted(images, "test image"));
  }
}

void print_metrics(const Metrics& metrics, std::string_view noun) {
  if (metrics.average_forgetting && metrics.backward_transfer && metrics.forgetting) {
    fmt::print("average forgetting {} points, from each earlier {}'s best\n", percent(*metrics.average_forgetting),
               noun);
    fmt::print("backward transfer {:+.1f} points, relative forgetting (CLUE's) {}%\n", 100 * *metrics.backward_transfer,
               percent(*metrics.forgetting));
  }
  if (metrics.average_incremental_accuracy && (metrics.forward_transfer || metrics.backward_transfer)) {
    if (metrics.forward_transfer) fmt::print("forward transfer {:+.1f} points, ", 100 * *metrics.forward_transfer);
    fmt::print("average incremental accuracy {}%\n", percent(*metrics.average_incremental_accuracy));
  }
}

// It names those of `domains` that fail alone. A task is not judged so, since other tasks' classes compete with its
// own.
void print_if_no_better_than_chance(std::span<const std::string> domains, std::span<const Score> scores) {
  constexpr std::string_view kQualifier = "as far as the test images can tell";
  if (const std::optional<double> chance = chance_not_beaten(scores)) {
    fmt::print("The model is no better than chance ({}%), {}.\n", percent(*chance), kQualifier);
    return;
  }
  std::vector<std::string> failed;
  for (size_t i = 0; i < std::min(domains.size(), scores.size()); ++i) {
    const auto tested = std::count_if(scores[i].images.begin(), scores[i].images.end(), std::identity());
    if (tested > 1 && chance_not_beaten(scores.subspan(i, 1))) failed.push_back(printable(domains[i]));
  }
  if (!failed.empty()) fmt::print("On {}, the model is no better than chance, {}.\n", some_of(failed), kQualifier);
}

void print_drop(const Results& results, const std::string& learnt, const Drop& drop) {
  fmt::print("{}\n", printable(drop.describe(learnt, results.domains, results.noun())));
}

// The last task's, and those before it that are beyond the noise.
void print_drops(const History& history) {
  const Results& results = history.results;
  const auto row = [&](int task) {
    std::vector<Interval> intervals;
    for (const double accuracy : results.accuracy[task]) {
      intervals.push_back(Interval::of(accuracy, results.latest[intervals.size()].total()));
    }
    return intervals;
  };
  for (int task = std::max(history.first_latest_task, 1); task < results.tasks_learnt(); ++task) {
    const auto drop = Drop::of(earlier_domains(results.tasks, task), row(task - 1), row(task));
    if (drop && (drop->is_clear() || task + 1 == results.tasks_learnt())) {
      print_drop(results, results.task_name(task), *drop);
    }
  }
}

void print_change(const History& history, std::span<const Score> before) {
  const Results& results = history.results;
  fmt::print("\naccuracy in %, before and after learning the new data\n");
  std::vector<Cells> rows{{"", "before", "after"}};
  std::vector<Interval> then, now;
  for (size_t domain = 0; domain < before.size(); ++domain) {
    then.push_back(before[domain].interval());
    now.push_back(results.latest[domain].interval());
    rows.push_back({results.domains[domain], percent(then.back().value), percent(now.back().value)});
  }
  print_table(std::move(rows));
  // A domain that was learnt again counts too: what matters to its owner is whether it fell.
  std::vector<int> earlier(results.domains_learnt(history.first_latest_task));
  std::iota(earlier.begin(), earlier.end(), 0);
  if (const auto drop = Drop::of(earlier, then, now)) print_drop(results, "the new data", *drop);
}

void print_with_task_known(const Results& results) {
  fmt::print("\n");
  print_table(matrix_table(results, "with the task known, accuracy", results.task_accuracy));
  const double last = results.last_task_accuracy();
  if (!std::isnan(last)) fmt::print("last accuracy with the task known {}%\n", percent(last));
}

void print_balanced(const Results& results) {
  fmt::print("\nThe classes are uneven, so accuracy favours the large ones; see --class-weights.\n");
  print_table(matrix_table(results, "balanced accuracy", results.balanced_accuracy));
  const Metrics metrics = Metrics::of(results.balanced_accuracy, results.tasks, results.classes.size());
  if (!std::isnan(metrics.last_accuracy)) fmt::print("last balanced accuracy {}%\n", percent(metrics.last_accuracy));
  print_metrics(metrics, results.noun());
  fmt::print("\nrecall in %, of each class (rows) in each {} (columns) at the end\n", results.noun());
  std::vector<Cells> rows{row_of("", results.domains, std::identity())};
  for (size_t label = 0; label < results.classes.size(); ++label) {
    rows.push_back(row_of(results.classes[label], results.latest,
                          [&](const Score& score) { return percent(score.recall(label).value_or(NAN)); }));
  }
  print_table(std::move(rows));
}

}  // namespace

void print_results(const History& history, std::span<const Score> before) {
  const Results& results = history.results;
  std::vector<Cells> rows = matrix_table(results, "accuracy", results.accuracy);
  rows.push_back(row_of("95% interval", results.latest, interval_of));
  rows.push_back(row_of("test images", results.latest, count_of));
  print_table(std::move(rows));

  const auto learnt = std::span(results.latest).first(results.domains_learnt());
  print_mean("last accuracy", learnt);
  print_metrics(results.metrics(), results.noun());
  print_if_no_better_than_chance(results.is_class_incremental() ? std::span<const std::string>() : results.domains,
                                 learnt);
  if (results.is_class_incremental()) {
    print_with_task_known(results);
  } else if (before.empty()) {
    print_drops(history);
  }
  if (std::any_of(learnt.begin(), learnt.end(), std::mem_fn(&Score::is_uneven))) print_balanced(results);
  if (!before.empty()) print_change(history, before);
}

void print_evaluations(std::span<const Evaluation> evaluations) {
  std::vector<Cells> rows{{"", "accuracy %", "95% interval", "balanced %", "test images"}};
  const bool by_task = !evaluations.front().task.empty();
  if (by_task) rows[0].emplace_back("task known %");
  std::vector<std::string> domains;
  std::vector<Score> scores;
  for (const Evaluation& evaluation : evaluations) {
    const Score& score = scores.emplace_back(evaluation.score);
    rows.push_back({evaluation.domain, percent(score.accuracy()), interval_of(score),
                    percent(score.balanced_accuracy()), count_of(score)});
    by_task ? rows.back().push_back(percent(score.task_accuracy())) : domains.push_back(evaluation.domain);
  }
  print_table(std::move(rows));
  if (scores.size() > 1) print_mean("mean accuracy", scores);
  print_if_no_better_than_chance(domains, scores);
}

}  // namespace holdfast::cli

#include "tools/report/findings.h"

#include <algorithm>

#include "kernels/base/format.h"

namespace holdfast::report {
namespace {

// The 97.5th percentile. From five degrees of freedom on, the series is within 0.5% of it.
double student_t(int degrees) {
  constexpr double kExact[] = {12.706, 4.303, 3.182, 2.776};
  return degrees <= std::ssize(kExact) ? kExact[degrees - 1] : 1.96 + (2.4 + 3.0 / degrees) / degrees;
}

// With the test set's margins alone.
Interval average(std::span<const Interval> seeds) {
  Interval sum{0, 0, 0};
  for (const Interval& seed : seeds) sum = {sum.value + seed.value, sum.low + seed.low, sum.high + seed.high};
  const auto count = static_cast<double>(seeds.size());
  return {sum.value / count, sum.low / count, sum.high / count};
}

std::span<const Score> learnt_scores(const Results& results) {
  return std::span(results.latest).first(results.domains_learnt());
}

// Only the latest test counts are stored, and a domain that was learnt again had fewer images before.
Interval measured(const Results& results, int task, int domain) {
  const double accuracy = results.accuracy[task][domain];
  const int last = last_task_of(results, domain);
  const int64_t images = results.latest[domain].total();
  const bool is_known = images > 0 && (task >= last || last == results.first_task_of(domain));
  return is_known ? Interval::of(accuracy, images) : Interval{accuracy};
}

}  // namespace

Interval across_seeds(std::span<const Interval> seeds) {
  const Interval mean = average(seeds);
  if (seeds.size() < 2) return mean;
  double squares = 0;
  for (const Interval& seed : seeds) squares += (seed.value - mean.value) * (seed.value - mean.value);
  const auto count = static_cast<int>(seeds.size());
  const double margin = student_t(count - 1) * std::sqrt(squares / (count - 1) / count);
  return {mean.value, std::max(mean.value - std::hypot(mean.value - mean.low, margin), 0.0),
          std::min(mean.value + std::hypot(mean.high - mean.value, margin), 1.0)};
}

std::vector<size_t> contenders(std::span<const Interval> scores) {
  const auto highest = std::ranges::max_element(scores, {}, &Interval::value);
  std::vector<size_t> indices;
  for (size_t i = 0; i < scores.size(); ++i) {
    if (!highest->is_clearly_above(scores[i])) indices.push_back(i);
  }
  return indices;
}

int last_task_of(const Results& results, int domain) {
  const int first = results.first_task_of(domain);
  for (int task = results.tasks_learnt() - 1; task > first; --task) {
    if (std::ranges::count(results.tasks[task], domain) > 0) return task;
  }
  return first;
}

Findings::Findings(std::vector<const Results*> seeds) : seeds_(std::move(seeds)) {}

std::vector<Interval> Findings::of_each_seed(int task, int domain) const {
  std::vector<Interval> seeds;
  seeds.reserve(seeds_.size());
  for (const Results* seed : seeds_) seeds.push_back(measured(*seed, task, domain));
  return seeds;
}

Interval Findings::accuracy(int task, int domain) const { return across_seeds(of_each_seed(task, domain)); }

Interval Findings::last_accuracy() const {
  std::vector<Interval> seeds;
  for (const Results* seed : seeds_) {
    std::vector<Interval> domains;
    for (int domain = 0; domain < std::ssize(learnt_scores(*seed)); ++domain) {
      domains.push_back(measured(*seed, seed->tasks_learnt() - 1, domain));
    }
    seeds.push_back(Interval::mean(domains));
  }
  return across_seeds(seeds);
}

int64_t Findings::test_images() const {
  int64_t images = 0;
  for (const Score& score : learnt_scores(results())) images += score.total();
  return images;
}

std::vector<double> Findings::chances_not_beaten() const {
  std::vector<double> chances;
  for (const Results* seed : seeds_) {
    if (const std::optional<double> chance = chance_not_beaten(learnt_scores(*seed))) chances.push_back(*chance);
  }
  return chances;
}

// Each seed is compared with itself, so the spread among seeds is no part of a drop's noise.
std::vector<Findings::TaskDrop> Findings::drops() const {
  std::vector<TaskDrop> found;
  std::vector<Interval> before;
  for (int task = 0; task < results().tasks_learnt(); ++task) {
    std::vector<Interval> after(results().domains_learnt(task + 1));
    for (int domain = 0; domain < std::ssize(after); ++domain) after[domain] = average(of_each_seed(task, domain));
    if (const auto drop = Drop::of(earlier_domains(results().tasks, task), before, after)) {
      const bool mean_held = Interval::mean(after).value >= Interval::mean(before).value;
      found.push_back({*drop, task, mean_held && drop->after.value < drop->before.value});
    }
    before = std::move(after);
  }
  return found;
}

std::vector<std::string> Findings::notes() const {
  std::vector<std::string> notes;
  if (const std::vector<double> chances = chances_not_beaten(); !chances.empty()) {
    notes.push_back(fmt::format(
        "The model is no better than chance ({:.1f}%){}, as far as the test images can tell.", 100 * chances[0],
        seeds_.size() > 1 ? fmt::format(" in {} of {} seeds", chances.size(), seeds_.size()) : ""));
  }
  // The largest drop, and those that the mean would hide if they are recent or beyond the noise.
  const std::vector<TaskDrop> all = drops();
  const auto largest = std::ranges::max_element(
      all, {}, [](const Drop& drop) { return drop.worst_before.value - drop.worst_after.value; });
  for (const TaskDrop& drop : all) {
    const bool is_latest = drop.task + 1 == results().tasks_learnt();
    if (&drop == &*largest || (drop.is_hidden && (drop.is_clear() || is_latest))) {
      notes.push_back(drop.describe(results().task_name(drop.task), results().domains, results().noun()) +
                      (drop.is_hidden ? " The mean over all domains hides this." : ""));
    }
  }
  for (size_t domain = 0; domain < results().unscored.size(); ++domain) {
    const std::string& reason = results().unscored[domain];
    if (!reason.empty()) notes.push_back(fmt::format("{} is not scored: {}.", results().domains[domain], reason));
  }
  return notes;
}

}  // namespace holdfast::report

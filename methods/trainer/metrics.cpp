#include "methods/trainer/metrics.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "kernels/base/format.h"

namespace holdfast {
namespace {

constexpr double kNormal95 = 1.959964;

class Mean {
 public:
  void add(double value) { sum_ += value, ++count_; }
  // None of no values, or if one is NaN.
  std::optional<double> value() const {
    return count_ == 0 || std::isnan(sum_) ? std::nullopt : std::optional(sum_ / count_);
  }

 private:
  double sum_ = 0, count_ = 0;
};

}  // namespace

Interval Interval::of(double accuracy, int64_t images) {
  if (images == 0 || std::isnan(accuracy)) return {};
  const double weight = kNormal95 * kNormal95 / static_cast<double>(images);
  const double centre = (accuracy + weight / 2) / (1 + weight);
  const double margin = std::sqrt(weight * (accuracy * (1 - accuracy) + weight / 4)) / (1 + weight);
  return {accuracy, std::clamp(centre - margin, 0.0, accuracy), std::clamp(centre + margin, accuracy, 1.0)};
}

Interval Interval::mean(std::span<const Interval> parts) {
  double sum = 0, below = 0, above = 0;
  for (const Interval& part : parts) {
    sum += part.value;
    below = std::hypot(below, part.value - part.low);
    above = std::hypot(above, part.high - part.value);
  }
  const auto count = static_cast<double>(parts.size());
  return {sum / count, (sum - below) / count, (sum + above) / count};
}

bool Interval::is_clearly_above(const Interval& other) const {
  return value - other.value > std::hypot(value - low, other.high - other.value);
}

void Score::count(int label, std::span<const float> logits, Range task) {
  const auto wins_among = [&](Range classes) {
    return std::max_element(logits.begin() + classes.begin, logits.begin() + classes.end) - logits.begin() == label;
  };
  ++images[label];
  right[label] += wins_among({0, std::ssize(logits)}) ? 1 : 0;
  right_in_task += !task.empty() && wins_among(task) ? 1 : 0;
}

int64_t Score::total() const { return std::reduce(images.begin(), images.end()); }

double Score::accuracy() const { return std::reduce(right.begin(), right.end(), 0.0) / static_cast<double>(total()); }

double Score::task_accuracy() const { return static_cast<double>(right_in_task) / static_cast<double>(total()); }

std::optional<double> Score::recall(size_t label) const {
  if (label >= images.size() || images[label] == 0) return std::nullopt;
  return static_cast<double>(right[label]) / static_cast<double>(images[label]);
}

double Score::balanced_accuracy() const {
  double sum = 0, classes = 0;
  for (size_t label = 0; label < images.size(); ++label) {
    sum += recall(label).value_or(0);
    classes += images[label] > 0 ? 1 : 0;
  }
  return sum / classes;
}

bool Score::is_uneven() const {
  if (images.empty()) return false;
  const int64_t most = *std::max_element(images.begin(), images.end());
  return std::any_of(images.begin(), images.end(), [&](int64_t count) { return count > 0 && 2 * count <= most; });
}

Interval mean_accuracy(std::span<const Score> scores) {
  std::vector<Interval> parts;
  for (const Score& score : scores) parts.push_back(score.interval());
  return Interval::mean(parts);
}

std::optional<double> chance_not_beaten(std::span<const Score> scores) {
  size_t classes = 0;
  for (const Score& score : scores) classes = std::max(classes, score.images.size());
  Score pooled = Score::of_none(classes);
  for (const Score& score : scores) {
    for (size_t label = 0; label < score.images.size(); ++label) {
      pooled.images[label] += score.images[label];
      pooled.right[label] += score.right[label];
    }
  }
  double tested = 0, inverse_counts = 0;
  for (const int64_t count : pooled.images) {
    if (count == 0) continue;
    ++tested;
    inverse_counts += 1 / static_cast<double>(count);
  }
  if (tested == 0) return std::nullopt;
  // Guessing gives each recall the variance p (1 - p) / count.
  const double chance = 1 / std::max(tested, 2.0);
  const double margin = kNormal95 * std::sqrt(chance * (1 - chance) * inverse_counts) / tested;
  return pooled.balanced_accuracy() > chance + margin ? std::nullopt : std::optional(chance);
}

std::optional<Drop> Drop::of(std::span<const int> earlier, std::span<const Interval> before,
                             std::span<const Interval> after) {
  std::vector<Interval> all_before, all_after;
  std::optional<int> worst;
  const auto fall = [&](int domain) { return before[domain].value - after[domain].value; };
  for (const int domain : earlier) {
    if (std::isnan(fall(domain))) continue;
    all_before.push_back(before[domain]);
    all_after.push_back(after[domain]);
    if (fall(domain) > (worst ? fall(*worst) : 0)) worst = domain;
  }
  if (!worst) return std::nullopt;
  return Drop{Interval::mean(all_before), Interval::mean(all_after), *worst, before[*worst], after[*worst]};
}

std::string Drop::describe(std::string_view learnt, std::span<const std::string> domains, std::string_view noun) const {
  const auto from_to = [](const Interval& first, const Interval& second) {
    return fmt::format("from {:.1f}% to {:.1f}%", 100 * first.value, 100 * second.value);
  };
  const std::string furthest = domains[worst] + " " + from_to(worst_before, worst_after);
  const bool mean_adds_to_that =
      after.value < before.value && (before.value != worst_before.value || after.value != worst_after.value);
  return fmt::format("Learning {} lowered the earlier {}{} {}{}.", learnt, noun,
                     mean_adds_to_that ? fmt::format("s {}, and", from_to(before, after)) : "", furthest,
                     is_clear() ? "" : ", which may be noise");
}

std::vector<int> earlier_domains(const Tasks& tasks, int task) {
  std::set<int> domains;
  for (const std::vector<int>& learnt : std::span(tasks).first(task)) domains.insert(learnt.begin(), learnt.end());
  for (const int domain : tasks[task]) domains.erase(domain);
  return {domains.begin(), domains.end()};
}

Metrics Metrics::of(const AccuracyMatrix& accuracy, const Tasks& tasks, size_t classes) {
  if (accuracy.empty()) return {NAN};
  struct Past {
    double when_learnt = NAN, best = NAN;
  };
  std::map<int, Past> learnt;
  Mean last, incremental, forward;
  for (size_t row = 0; row < accuracy.size(); ++row) {
    for (auto& [domain, past] : learnt) past.best = std::fmax(past.best, accuracy[row - 1][domain]);
    for (const int domain : tasks[row]) {
      if (row > 0 && !learnt.contains(domain))
        forward.add(accuracy[row - 1][domain] - 1 / static_cast<double>(classes));
      learnt[domain].when_learnt = accuracy[row][domain];
    }
    last = {};
    for (const auto& [domain, past] : learnt) last.add(accuracy[row][domain]);
    incremental.add(last.value().value_or(NAN));
  }

  Mean backward, relative_drop, drop_from_best;
  for (const int domain : earlier_domains(tasks, static_cast<int>(accuracy.size()) - 1)) {
    const auto [then, best] = learnt.at(domain);
    const double now = accuracy.back()[domain];
    backward.add(now - then);
    relative_drop.add(now >= then ? 0 : (then - now) / then);
    drop_from_best.add(best - now);
  }
  return {last.value().value_or(NAN), backward.value(), relative_drop.value(),
          drop_from_best.value(),     forward.value(),  incremental.value()};
}

}  // namespace holdfast

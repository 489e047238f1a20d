#include "methods/training/metrics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace holdfast {

void Score::count(int label, int predicted) {
  ++pictures[label];
  right[label] += predicted == label ? 1 : 0;
}

int64_t Score::total() const { return std::reduce(pictures.begin(), pictures.end()); }

double Score::accuracy() const { return std::reduce(right.begin(), right.end(), 0.0) / static_cast<double>(total()); }

std::optional<double> Score::recall(size_t label) const {
  if (label >= pictures.size() || pictures[label] == 0) return std::nullopt;
  return static_cast<double>(right[label]) / static_cast<double>(pictures[label]);
}

double Score::balanced_accuracy() const {
  double sum = 0, classes = 0;
  for (size_t label = 0; label < pictures.size(); ++label) {
    sum += recall(label).value_or(0);
    classes += pictures[label] > 0 ? 1 : 0;
  }
  return sum / classes;
}

bool Score::is_uneven() const {
  if (pictures.empty()) return false;
  const int64_t most = *std::max_element(pictures.begin(), pictures.end());
  return std::any_of(pictures.begin(), pictures.end(), [&](int64_t count) { return count > 0 && 2 * count <= most; });
}

Metrics Metrics::of(const AccuracyMatrix& accuracy, const std::vector<int>& lesson_of) {
  double learnt = 0, earlier = 0, total = 0, change = 0, relative_drop = 0;
  for (size_t domain = 0; domain < lesson_of.size() && lesson_of[domain] < std::ssize(accuracy); ++domain) {
    const double then = accuracy[lesson_of[domain]][domain], now = accuracy.back()[domain];
    ++learnt;
    total += now;
    if (lesson_of[domain] + 1 == std::ssize(accuracy)) continue;
    ++earlier;
    change += now - then;
    if (now < then) relative_drop += (then - now) / then;
  }
  if (earlier == 0 || std::isnan(change)) return {total / learnt};
  return {total / learnt, change / earlier, relative_drop / earlier};
}

}  // namespace holdfast

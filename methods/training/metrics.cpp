#include "methods/training/metrics.h"

#include <algorithm>
#include <numeric>

namespace holdfast {

double Score::accuracy() const {
  return std::accumulate(right.begin(), right.end(), 0.0) / std::accumulate(pictures.begin(), pictures.end(), 0.0);
}

std::optional<double> Score::recall(size_t label) const {
  if (pictures[label] == 0) return std::nullopt;
  return static_cast<double>(right[label]) / static_cast<double>(pictures[label]);
}

double Score::balanced_accuracy() const {
  double total = 0, classes = 0;
  for (size_t label = 0; label < pictures.size(); ++label) {
    total += recall(label).value_or(0);
    classes += pictures[label] > 0 ? 1 : 0;
  }
  return total / classes;
}

bool Score::is_uneven() const {
  const int64_t most = *std::max_element(pictures.begin(), pictures.end());
  return std::any_of(pictures.begin(), pictures.end(), [&](int64_t count) { return count > 0 && 2 * count <= most; });
}

Metrics Metrics::of(const AccuracyMatrix& accuracy) {
  const auto learnt = static_cast<int>(accuracy.size());
  double total = 0, change = 0, relative_drop = 0;
  for (int domain = 0; domain < learnt; ++domain) {
    const double then = accuracy[domain][domain], now = accuracy.back()[domain];
    total += now;
    change += now - then;
    if (now < then) relative_drop += (then - now) / then;
  }
  if (learnt == 1) return {total};
  return {total / learnt, change / (learnt - 1), relative_drop / (learnt - 1)};
}

}  // namespace holdfast

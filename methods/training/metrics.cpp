#include "methods/training/metrics.h"

namespace holdfast {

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

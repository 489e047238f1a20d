// How the benchmarks time and summarise.
#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace holdfast::bench {

struct Timing {
  double median_ms, low_ms, high_ms;  // low and high are the 10th and 90th percentiles

  static Timing of(std::vector<double> milliseconds) {
    std::sort(milliseconds.begin(), milliseconds.end());
    const auto percentile = [&](double share) {
      const double place = share * static_cast<double>(milliseconds.size() - 1);
      const auto below = static_cast<size_t>(place), above = std::min(below + 1, milliseconds.size() - 1);
      return milliseconds[below] + (place - static_cast<double>(below)) * (milliseconds[above] - milliseconds[below]);
    };
    return {percentile(0.5), percentile(0.1), percentile(0.9)};
  }
};

// Times `count` repetitions by the wall clock, in up to 25 samples. run(n) does n of them and waits for the device, so
// a GPU's queue stays full within a sample, as it does in training.
template <class Run>
Timing time_repetitions(int count, const Run& run) {
  const int per_sample = (count + 24) / 25;
  std::vector<double> samples;
  for (int left = count; left > 0; left -= per_sample) {
    const int some = std::min(left, per_sample);
    const auto start = std::chrono::steady_clock::now();
    run(some);
    samples.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() /
                      some);
  }
  return Timing::of(samples);
}

}  // namespace holdfast::bench

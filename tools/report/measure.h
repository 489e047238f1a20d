// Values by key, as one run measured them, and their summary over runs that differ only in seed.
#pragma once

#include <array>
#include <cmath>
#include <map>
#include <span>

#include "methods/trainer/storage/json.h"

namespace holdfast::report {

// As a JSON number with no more digits than that.
Json rounded(double value, int digits);

class Measure {
 public:
  enum class Kind {
    score,  // the mean, and the standard deviation among the runs that have the key
    count,  // the sum in a run, and its mean over all runs
    curve,  // the mean, with the lowest and highest of all values, so that no spike is lost
  };
  using Key = std::array<double, 3>;

  Measure(Kind kind, std::vector<std::string> key_names) : kind_(kind), key_names_(std::move(key_names)) {}

  // Values that are not finite are left out. A NaN in the key becomes -1.
  void add(Key key, double value);

  // {"columns", "rows"}: the keys, then `value`, then `spread` or `low` and `high`.
  static Json summarize(std::span<const Measure* const> runs);

 private:
  struct Sample {
    double count = 0, mean = 0, squares = 0, low = INFINITY, high = -INFINITY;

    void add(double value);
  };

  Kind kind_;
  std::vector<std::string> key_names_;
  std::map<Key, Sample> samples_;
};

}  // namespace holdfast::report

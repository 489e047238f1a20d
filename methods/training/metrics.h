// Scores of one test set, and what is read off a matrix of them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace holdfast {

// Per class: how many test pictures it has, and how many of those the network gets right.
struct Score {
  std::vector<int64_t> pictures, right;

  double accuracy() const;
  std::optional<double> recall(size_t label) const;  // none for a class with no pictures
  double balanced_accuracy() const;                  // the mean recall
  // Whether one class has twice the pictures of another, so that accuracy alone could mislead.
  bool is_uneven() const;
};

// [i][j] is the accuracy on domain j after learning domain i.
using AccuracyMatrix = std::vector<std::vector<double>>;

// Over the domains learnt so far, one per row. They weigh equally, whatever their size.
struct Metrics {
  double last_accuracy = 0;
  // Both are means over all domains but the last, so with one domain there are none.
  std::optional<double> backward_transfer;  // accuracy now, minus that just after the domain was learnt
  std::optional<double> forgetting;         // that drop, if it is one, as a share of the earlier accuracy

  static Metrics of(const AccuracyMatrix& accuracy);
};

}  // namespace holdfast

// Scores of one test set, and what is read off a matrix of them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace holdfast {

// Per class: how many test pictures it has, and how many of those the network gets right.
struct Score {
  std::vector<int64_t> pictures, right;

  static Score of_none(size_t classes) { return {std::vector<int64_t>(classes), std::vector<int64_t>(classes)}; }
  void count(int label, int predicted);

  int64_t total() const;
  double accuracy() const;                           // NaN with no pictures
  std::optional<double> recall(size_t label) const;  // none for a class with no pictures
  double balanced_accuracy() const;                  // the mean recall
  // Whether one class has twice the pictures of another, so that accuracy alone could mislead.
  bool is_uneven() const;
};

// [i][j] is the accuracy on domain j after lesson i, or NaN if it was not measured.
using AccuracyMatrix = std::vector<std::vector<double>>;

// Over the domains learnt so far. They weigh equally, whatever their size, and if one was not measured there is no
// mean.
struct Metrics {
  double last_accuracy = 0;  // or NaN
  // Both are means over the domains before the last lesson.
  std::optional<double> backward_transfer;  // accuracy now, minus that just after the domain was learnt
  std::optional<double> forgetting;         // that drop, if it is one, as a share of the earlier accuracy

  // lesson_of[j] is the row in which domain j was learnt.
  static Metrics of(const AccuracyMatrix& accuracy, const std::vector<int>& lesson_of);
};

}  // namespace holdfast

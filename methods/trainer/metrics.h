// Scores of one test set, how sure they are, and what is read off a matrix of them.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/base/portable.h"

namespace holdfast {

// An accuracy and its 95% confidence interval, which covers the choice of test images but not that of the seed.
struct Interval {
  double value = NAN, low = NAN, high = NAN;

  // Wilson's. All NaN with no images.
  static Interval of(double accuracy, int64_t images);
  // Of independent accuracies, by adding their margins in squares (Zou and Donner, 2008).
  static Interval mean(std::span<const Interval> parts);
  // Whether the difference's interval excludes 0 (Newcombe, 1998).
  bool is_clearly_above(const Interval& other) const;
};

// Per class: how many test images it has, and how many of those the network gets right.
struct Score {
  std::vector<int64_t> images, right;
  int64_t right_in_task = 0;  // of all images, when only the classes of their task compete

  static Score of_none(size_t classes) { return {std::vector<int64_t>(classes), std::vector<int64_t>(classes)}; }
  // `task` has the classes of the image's task, if that is known.
  void count(int label, std::span<const float> logits, Range task = {});

  int64_t total() const;
  double accuracy() const;                           // NaN with no images
  double task_accuracy() const;                      // the same, with the task known
  std::optional<double> recall(size_t label) const;  // none for a class with no images
  double balanced_accuracy() const;                  // the mean recall
  Interval interval() const { return Interval::of(accuracy(), total()); }
  // Whether one class has twice the images of another, so that accuracy alone could mislead.
  bool is_uneven() const;
};

// Of the mean accuracy. NaN if one score has no images.
Interval mean_accuracy(std::span<const Score> scores);
// The level of chance, if these scores together are not clearly above it. It goes by the mean recall, so that always
// naming the largest class is no better than chance.
std::optional<double> chance_not_beaten(std::span<const Score> scores);

// What a task cost the domains that were learnt before it, and not in it.
struct Drop {
  Interval before, after;  // their mean accuracy
  int worst = 0;           // the domain that fell furthest
  Interval worst_before, worst_after;

  // The spans are by domain. None if no earlier domain that was measured both times has fallen.
  static std::optional<Drop> of(std::span<const int> earlier, std::span<const Interval> before,
                                std::span<const Interval> after);
  bool is_clear() const { return before.is_clearly_above(after) || worst_before.is_clearly_above(worst_after); }
  // "Learning night lowered the earlier domain day from 80.0% to 61.5%", where `noun` is "domain".
  std::string describe(std::string_view learnt, std::span<const std::string> domains, std::string_view noun) const;
};

// [i][j] is the accuracy on domain j after task i, or NaN if it was not measured.
using AccuracyMatrix = std::vector<std::vector<double>>;
// For each task, the domains learnt in it. One that has gained images is in several.
using Tasks = std::vector<std::vector<int>>;

// The domains that were learnt before `task`, and not in it.
std::vector<int> earlier_domains(const Tasks& tasks, int task);

// Over the domains learnt so far. They weigh equally, whatever their size, and if one was not measured there is no
// mean.
struct Metrics {
  double last_accuracy = 0;  // or NaN
  // These three are means over the earlier domains.
  std::optional<double> backward_transfer;   // accuracy now, minus that just after the domain was last learnt
  std::optional<double> forgetting;          // CLUE's: that drop, if it is one, as a share of the earlier accuracy
  std::optional<double> average_forgetting;  // the drop from the best since it was first learnt (Chaudhry et al., 2018)
  // Accuracy just before a domain is learnt, minus a random network's expected one (Lopez-Paz and Ranzato, 2017).
  std::optional<double> forward_transfer;
  std::optional<double> average_incremental_accuracy;  // the mean of each task's last_accuracy (Rebuffi et al., 2017)

  static Metrics of(const AccuracyMatrix& accuracy, const Tasks& tasks, size_t classes);
};

}  // namespace holdfast

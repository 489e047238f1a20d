// What the logits of a test set say: accuracy, their norm, calibration, and which class is taken for which.
#pragma once

#include "methods/trainer/learner.h"

namespace holdfast {

struct TestStatistics {
  struct Sums {
    double images = 0, right = 0, confidence = 0;
  };

  Sums all;
  std::array<Sums, 15> bins;  // equal ranges of the top probability
  double logit_norms = 0;
  std::map<std::pair<int, int>, int64_t> confusion;  // by label and prediction

  void count(int label, std::span<const float> logits);

  double accuracy() const { return all.right / all.images; }
  double logit_norm() const { return logit_norms / all.images; }
  double calibration_error() const;
};

// Of the evaluated network on these rows. They are counted in `pooled` too.
TestStatistics measure(Learner& learner, const ImageStore& images, std::span<const int32_t> rows,
                       TestStatistics* pooled = nullptr);

}  // namespace holdfast

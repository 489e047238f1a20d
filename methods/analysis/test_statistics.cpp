#include "methods/analysis/test_statistics.h"

#include <cmath>

namespace holdfast {

void TestStatistics::count(int label, std::span<const float> logits) {
  const int predicted = argmax(logits);
  double exponentials = 0, squares = 0;
  for (const double logit : logits) {
    exponentials += std::exp(logit - logits[predicted]);
    squares += logit * logit;
  }
  const double confidence = 1 / exponentials, bin_count = static_cast<double>(bins.size());
  // Unlike std::min, fmin gives even a NaN a bin.
  for (Sums* sums : {&all, &bins[static_cast<size_t>(std::fmin(confidence * bin_count, bin_count - 1))]}) {
    sums->images += 1;
    sums->right += predicted == label ? 1 : 0;
    sums->confidence += confidence;
  }
  logit_norms += std::sqrt(squares);
  ++confusion[{label, predicted}];
}

double TestStatistics::calibration_error() const {
  double gaps = 0;
  for (const Sums& bin : bins) gaps += std::abs(bin.right - bin.confidence);
  return gaps / all.images;
}

TestStatistics measure(Learner& learner, const ImageStore& images, std::span<const int32_t> rows,
                       TestStatistics* pooled) {
  learner.finish_steps();
  const Dataset& data = images.data();
  const Inference inference = learner.inference(images);
  const int64_t batch_rows =
      Inference::batch_rows(learner.context().device().info(), inference.network.graph(), data.size);
  TestStatistics statistics;
  inference.for_each_logits(rows, batch_rows, [&](size_t i, std::span<const float> logits) {
    statistics.count(data.labels[rows[i]], logits);
    if (pooled != nullptr) pooled->count(data.labels[rows[i]], logits);
  });
  return statistics;
}

}  // namespace holdfast

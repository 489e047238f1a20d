// Scores a saved model on a data set.
#pragma once

#include <map>

#include "methods/prediction/predictor.h"
#include "methods/trainer/history.h"

namespace holdfast {

struct Evaluation {
  std::string domain;
  Score score;
  // The images that were left out: by class, those of classes that the model lacks, and those that it was trained on.
  std::map<std::string, int64_t> of_unknown_classes;
  int64_t trained_on = 0;
  std::string unscored;  // why the score has no images, if so
  Range task;            // its classes, if it is a task of a run with --tasks
};

// On each domain's test split or, if it has none, on all its images. `run` is the model's folder or its file. If
// that was trained with --tasks, its tasks take the place of the domains.
std::vector<Evaluation> evaluate(const Predictor& predictor, const std::filesystem::path& run, DataRequest request,
                                 const LoadObserver& observer);

}  // namespace holdfast

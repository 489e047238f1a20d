// Scores a saved model on a data set.
#pragma once

#include "methods/training/history.h"
#include "methods/training/prediction/predictor.h"

namespace holdfast {

struct Evaluation {
  std::vector<std::string> domains;
  std::vector<Score> scores;
};

// On the pictures that rows_to_score() names. `run` is where the model came from: its folder, or its file alone.
Evaluation evaluate(const Predictor& predictor, const std::filesystem::path& run, DataRequest request,
                    const LoadObserver& observer);

}  // namespace holdfast

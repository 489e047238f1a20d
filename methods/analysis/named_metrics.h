#pragma once

#include <map>

#include "methods/trainer/results.h"

namespace holdfast {

// Each of a run's Metrics under its name in results.json; NaN if it was not measured.
inline std::map<std::string, double> named_metrics(const Results& results) {
  const Metrics metrics = results.metrics();
  return {{"last_accuracy", metrics.last_accuracy},
          {"average_forgetting", metrics.average_forgetting.value_or(NAN)},
          {"bwt", metrics.backward_transfer.value_or(NAN)},
          {"forgetting", metrics.forgetting.value_or(NAN)},
          {"forward_transfer", metrics.forward_transfer.value_or(NAN)},
          {"average_incremental_accuracy", metrics.average_incremental_accuracy.value_or(NAN)}};
}

}  // namespace holdfast

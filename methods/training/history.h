// A run's record of itself: its results, and where each domain came from.
#pragma once

#include "data/load.h"
#include "methods/training/results.h"

namespace holdfast {

// Enough to load a domain again, and to know its pictures wherever they have moved.
struct Origin {
  DataRequest request;  // with absolute paths
  std::string name;     // there, which the run may have made unique
  uint64_t train_digest = 0, test_digest = 0;

  // `other`, changed so that from the same pictures it would hold back the same.
  DataRequest holding_back_alike(DataRequest other) const;
};

struct History {
  Results results;
  std::vector<Origin> origins;   // of each domain
  int first_of_latest_data = 0;  // the domains from this one on came from one --data
};

// What to score in a domain that was loaded for scores only: its test split or, if it has none, all its pictures.
// Where it is one of the `known` domains, though, only those that were held back then: the others were trained on.
std::vector<int32_t> rows_to_score(const Dataset& data, const Domain& domain, std::span<const Origin> known);

}  // namespace holdfast

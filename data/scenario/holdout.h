// Which images are trained on, and which are scored. An image and all its copies are on one side, for good.
#pragma once

#include <optional>
#include <unordered_map>

#include "data/loader/load.h"

namespace holdfast {

// The sides of the images that a run has seen.
class Sides {
 public:
  // Nothing undoes having been trained on.
  void add(ImageId id, Split side);
  std::optional<Split> of(ImageId id) const;

 private:
  std::unordered_map<uint64_t, Split> by_digest_;
};

// Takes each domain as its files divide it. Holds images back where it has no test split, and for validation, and
// leaves out those that are on the other side already. The earlier domain decides, and within one, training does.
void hold_out(Dataset& data, const DataRequest& request, const LoadObserver& observer);

}  // namespace holdfast

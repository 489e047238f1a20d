// Loading for those who want to see everything: the data set together with its faults.
#pragma once

#include "data/loader/load.h"
#include "data/readers/listing.h"

namespace holdfast {

struct Inspection {
  Dataset dataset;
  Listing listing;            // a sample per row of the data set
  std::vector<bool> damaged;  // per row
  std::vector<std::string> errors;
};

// What load_dataset does, but with the errors returned. Throws only if no list of images can be made.
Inspection inspect_dataset(const DataRequest& request, const LoadObserver& observer = {});

}  // namespace holdfast

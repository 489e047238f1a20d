// From a Listing to pixels, on all threads and through the cache.
#pragma once

#include <map>

#include "data/loader/cache.h"
#include "data/loader/load.h"
#include "data/readers/listing.h"

namespace holdfast {

// The requested size or, from a sample of each domain, the images' common one. Samples are grouped by domain.
ImageSize choose_size(const Listing& listing, const DataRequest& request);

struct Decoded {
  DecodedRows rows;                         // one per sample
  std::map<int64_t, std::string> failures;  // by row
  std::optional<int> bit_depth;             // Dataset::bit_depth
};

Decoded decode_samples(const Listing& listing, ImageSize size, const DataRequest& request,
                       const LoadObserver& observer);

}  // namespace holdfast

// What is wrong, or worth knowing, about a data set as a whole.
#pragma once

#include <span>

#include "data/loader/cache.h"
#include "data/readers/listing.h"

namespace holdfast {

// A domain without training or test images is an error. Missing and nearly empty classes are notices.
void check_classes(const Dataset& dataset, bool needs_both_sides, Findings& findings);

// Notices of images with the same pixels in both train and test, or under two classes. Names `most` of each kind.
void check_duplicates(const Listing& listing, std::span<const RowRecord> records, size_t most, Findings& findings);

}  // namespace holdfast

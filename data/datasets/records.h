// What the publishers' binary files share.
#pragma once

#include <span>

#include "data/loader/load.h"
#include "data/readers/image_array.h"

namespace holdfast {

// A file of nothing but records of `record_bytes`, each a square image. `set` is for messages.
ImageArray map_records(const std::string& file, std::string_view set, int64_t record_bytes, int side,
                       Image::Strides strides);

// Train, and test unless the request leaves it unread, which is then noted for all of the listing's domains.
std::vector<Split> splits_to_read(const DataRequest& request, Listing& listing);

void check_label_count(const std::string& labels_file, int64_t labels, const std::string& file, int64_t images);

// A name on each line.
std::vector<std::string> read_class_names(const std::filesystem::path& file, size_t count);

// The number of elements of an array that a header announces, the first axis being its rows. Refuses what is past the
// limits, or more than `file` can hold.
int64_t checked_elements(std::span<const int64_t> shape, const std::string& file, bool compressed);

}  // namespace holdfast

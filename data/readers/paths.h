// From the paths that lists and manifests give to the files on this disk.
#pragma once

#include "data/readers/listing.h"

namespace holdfast {

// Changes each listed sample whose file is not there to the file that it means, if any: one with another Unicode
// spelling or letter case, with an extension, or at the tail of a path from another machine. `roots` has, for each of
// Listing::lists, where its paths start, ending in a slash. Throws if there is no file at all.
void find_listed_files(Listing& listing, std::span<const std::string> roots, bool root_is_given, Findings& findings);

}  // namespace holdfast

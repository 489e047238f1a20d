#pragma once

#include "tools/report/groups.h"

namespace holdfast::report {

// All the numbers and names that the page draws, and the users' images only if asked.
Json page_data(std::span<const Group> groups, bool with_images);

}  // namespace holdfast::report

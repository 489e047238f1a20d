#pragma once

#include "tools/report/groups.h"

namespace holdfast::report {

// All the numbers, names and pictures that the page draws.
Json page_data(std::span<const Group> groups);

}  // namespace holdfast::report

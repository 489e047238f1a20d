// All that holdfast uses of fmt. Which of its headers has what differs between versions 9 to 12, so include this one.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

// Figures that describe a loaded data set.
#pragma once

#include <array>
#include <span>

#include "data/dataset.h"

namespace holdfast {

// How many of `rows` each class has.
std::vector<int32_t> count_by_class(const Dataset& dataset, std::span<const int32_t> rows);

// A line per class and a column per domain, with the numbers of training and test images.
std::vector<std::string> count_table(const Dataset& dataset);

// A row's mean R, G and B, on 0..255.
std::array<double, 3> mean_colour(const Dataset& dataset, int64_t row);

}  // namespace holdfast

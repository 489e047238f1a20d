#pragma once

#include "methods/training/results.h"

namespace holdfast::cli {

// The accuracy matrix and its metrics. Where classes are uneven, also balanced accuracy and each class's recall.
void print_results(const Results& results);
void print_scores(std::span<const std::string> domains, std::span<const Score> scores);
// Each domain's accuracy `before`, and now.
void print_change(const Results& results, const std::vector<Score>& before);

}  // namespace holdfast::cli

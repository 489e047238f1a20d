#pragma once

#include "methods/trainer/evaluate.h"

namespace holdfast::cli {

// The accuracy matrix, its metrics, and in words what they may hide. Where classes are uneven, also balanced accuracy
// and each class's recall. `before` has the scores before the latest data was learnt, or is empty.
void print_results(const History& history, std::span<const Score> before);
void print_evaluations(std::span<const Evaluation> evaluations);

}  // namespace holdfast::cli

#pragma once

#include "methods/training/run_folder.h"

namespace holdfast::cli {

// The accuracy matrix and its metrics. Where classes are uneven, also balanced accuracy and each class's recall.
void print_results(const Results& results);

}  // namespace holdfast::cli

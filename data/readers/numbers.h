// What labels mean when they are integers.
#pragma once

#include "data/loader/load.h"
#include "data/readers/listing.h"

namespace holdfast {

// An integer, also as a table of floating-point numbers writes one: "3.0".
std::optional<int64_t> parse_integer(std::string_view text);

// The name of the folder that holds a file.
std::string_view folder_of(std::string_view file);

// What classes that have only an index are called.
enum class ClassNames { numbers, folders };

// If all labels are integers, they become their classes' indices. But they stay names if they would leave most indices
// unused, or if the run's classes are such names.
void read_numbers(Listing& listing, const DataRequest& request, ClassNames names, Findings& findings);

// Makes the class named 1 the run's 01, which is what a spreadsheet does to it in reverse.
void spell_numbers_as_run(Listing& listing, const DataRequest& request);

}  // namespace holdfast

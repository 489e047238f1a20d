// How the names of folders and files say which split they hold.
#pragma once

#include <vector>

#include "data/readers/names.h"

namespace holdfast {

// A name with a split's word in it: "train", "TestSet", "seg_train", "val2017".
struct SplitName {
  Split split;
  std::string rest;  // without that word, and without "set", "images" and their like next to it
  bool is_plain;     // there is no rest, and the word is not one like "dev" or "eval" that may well mean something else
};

std::optional<SplitName> find_split(std::string_view name);

// Whether one name is of a training split, and another is the same but for its split: seg_train and seg_test.
bool has_split_pair(std::span<const std::string> names);

// The split of each of a folder's names. One that is not plain, such as test_tube, counts only if it is in such a pair,
// or stands beside a plain one, or `are_splits` says so. A `rest` is kept only where it tells domains apart.
std::vector<std::optional<SplitName>> splits_among(std::span<const std::string> names, bool are_splits = false);

}  // namespace holdfast

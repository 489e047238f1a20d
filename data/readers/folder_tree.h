// The images under a folder, found in one walk that leaves out clutter and follows links.
#pragma once

#include <string>
#include <vector>

#include "data/readers/listing.h"

namespace holdfast {

// Images and folders are in natural order.
struct Folder {
  std::string name, path;
  std::vector<std::string> images;  // the names of those directly inside
  std::vector<Folder> folders;      // those that hold an image, at any depth
  int64_t total = 0;                // images at any depth
};

// What is left out, other than clutter, goes to `findings`.
Folder scan_folder(const std::string& path, Findings& findings);

// What operating systems and editors leave behind.
bool is_clutter(std::string_view name);

// The names in a folder, without clutter, in natural order; none if it cannot be read.
std::vector<std::string> names_in(const std::string& path);

}  // namespace holdfast

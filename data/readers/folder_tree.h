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
  std::vector<std::string> tables;  // the paths of the files that label its images, once find_tables() has run
};

// Its images get their class further in: most of them are in further folders, or it has tables.
inline bool is_nested(const Folder& folder) {
  return 2 * std::ssize(folder.images) < folder.total || !folder.tables.empty();
}

struct FolderScan {
  FolderScan(const std::string& path, Findings& findings);
  // Says what is left out, other than clutter.
  void report(Findings& findings) const;

  Folder root;
  std::vector<std::string> other_files, empty_folders;
};

// With formats that cannot be read, so that such a file is named and not passed over.
bool has_image_extension(std::string_view name);

// "images", "JPEGImages" and the like, as the name of a folder.
bool is_word_for_images(std::string_view name);

// What operating systems and editors leave behind.
bool is_clutter(std::string_view name);

// The names in a folder, without clutter, in natural order; none if it cannot be read.
std::vector<std::string> names_in(const std::string& path);

}  // namespace holdfast

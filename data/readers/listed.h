// What lists and manifests share: they name images by path, and may number their classes.
#pragma once

#include "data/readers/layouts.h"
#include "data/readers/text.h"

namespace holdfast {

struct ListedImage {
  std::string_view path, label, domain;  // an empty domain takes the folder's name
  Split split;
  int line;
};

class ListedImages {
 public:
  ListedImages(const LayoutContext& context, std::string layout);

  // Begins a file in the context's folder; what is added next comes from it.
  LineReader open(const std::string& name, std::string_view text);
  void add(const ListedImage& image);
  void leave_unread(std::string_view domain) { listing_.unread.insert(folded(or_folder_name(domain))); }

  // If every label is an integer, each becomes its class's index.
  Listing finish();

 private:
  std::string_view or_folder_name(std::string_view domain) const { return domain.empty() ? folder_name_ : domain; }
  void keep_numbers();
  void check_root() const;

  const LayoutContext& context_;
  std::string root_, folder_name_;  // root_ ends in a slash
  Listing listing_;
};

// Adds the `path label` lines of the file `name` in the context's folder, if the request reads its split.
void read_list(const std::string& name, const ListName& list, ListedImages& images, const LayoutContext& context);

// The name of the folder that holds a file.
std::string_view folder_of(std::string_view file);

// An integer, also as a table of floating-point numbers writes one: "3.0".
std::optional<int64_t> parse_integer(std::string_view text);

}  // namespace holdfast

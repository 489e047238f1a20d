// What lists and manifests share: they name images by path, and may number their classes.
#pragma once

#include "data/readers/layouts.h"
#include "data/readers/numbers.h"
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

  // Begins a file, whose name starts at the context's folder; what is added next comes from it.
  LineReader open(const std::string& name, std::string_view text);
  void add(const ListedImage& image);
  void leave_unread(std::string_view domain) { listing_.unread.insert(folded(or_folder_name(domain))); }

  // So far. Images in class folders may be added to it directly.
  Listing& listing() { return listing_; }

  // Finds the files, and settles what integer labels mean.
  Listing finish(ClassNames names = ClassNames::numbers);

 private:
  std::string_view or_folder_name(std::string_view domain) const { return domain.empty() ? folder_name_ : domain; }

  const LayoutContext& context_;
  std::string folder_name_;
  std::vector<std::string> roots_;  // for each file; they end in a slash
  Listing listing_;
};

// These add the rows of the file `name` in the context's folder, if the request reads its split. A list has
// `path label` lines. A manifest is a CSV table or JSON Lines, and its own columns override `list`.
void read_list(const std::string& name, const ListName& list, ListedImages& images, const LayoutContext& context);
void read_manifest(const std::string& name, const ListName& list, ListedImages& images, const LayoutContext& context);

// The first image that the opening lines of a list name; empty for any other file.
std::string first_listed_path(const std::filesystem::path& file);

// Why a file's headings are not those of a manifest; empty if they are. Throws if it is not UTF-8 text.
std::string why_not_a_manifest(const std::filesystem::path& file);
// Whether it is a manifest with a heading that plainly means the label, so that none has to be inferred.
bool has_label_heading(const std::filesystem::path& file);

}  // namespace holdfast

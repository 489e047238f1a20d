#include "data/readers/listed.h"

#include <algorithm>

#include "data/readers/paths.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

// #N/A, #REF!, #NAME? and ##### as each language's Excel spells them, and LibreOffice's Err:502. Not #1 or #ff0000.
bool is_spreadsheet_error(std::string_view cell) {
  constexpr std::string_view kOthers[] = {"#NV", "#NB", "#YOK", "#GETTING_DATA"};
  if (!cell.starts_with('#')) return cell.starts_with("Err:") && parse_integer(cell.substr(4));
  return cell.ends_with('!') || cell.ends_with('?') || cell.starts_with("###") ||
         std::ranges::count(kOthers, cell) > 0 ||
         (cell.find('/') != std::string_view::npos && cell.find_first_of("0123456789") == std::string_view::npos);
}

}  // namespace

ListedImages::ListedImages(const LayoutContext& context, std::string layout)
    : context_(context), folder_name_(context.folder.filename()) {
  listing_.layout = std::move(layout);
}

LineReader ListedImages::open(const std::string& name, std::string_view text) {
  const fs::path file = context_.folder / name;
  const std::string& given = context_.request.image_root;
  roots_.push_back(((given.empty() ? file.parent_path() : fs::absolute(given)) / "").lexically_normal());
  return {text, listing_.lists.emplace_back(file)};
}

void ListedImages::add(const ListedImage& image) {
  for (const std::string_view cell : {image.label, image.domain}) {
    if (!is_spreadsheet_error(cell) || std::ranges::count(context_.request.classes, cell) > 0) continue;
    return context_.findings.error("{}:{}: {} is a spreadsheet's error value, and no name; mend the row or remove it",
                                   listing_.lists.back(), image.line, cell);
  }
  std::string path(image.path);
  std::replace(path.begin(), path.end(), '\\', '/');
  if (path.starts_with("./")) path.erase(0, 2);
  listing_.add({.file = path.starts_with('/') ? path : roots_.back() + path,
                .domain = listing_.domains.add(or_folder_name(image.domain)),
                .label = listing_.classes.add(image.label),
                .split = image.split,
                .list = static_cast<int32_t>(listing_.lists.size() - 1),
                .line = image.line});
}

Listing ListedImages::finish(ClassNames names) {
  if (!listing_.lists.empty()) {
    find_listed_files(listing_, roots_, !context_.request.image_root.empty(), context_.findings);
    read_numbers(listing_, context_.request, names, context_.findings);
  }
  return std::move(listing_);
}

}  // namespace holdfast

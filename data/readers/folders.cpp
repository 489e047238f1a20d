// Images in folders whose names give the domain, the split and the class.
#include <algorithm>

#include "data/readers/folder_levels.h"
#include "data/readers/folder_tables.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

// A layout is the meaning of each level of folders, outermost first. This takes off the first.
std::string_view take_level(std::string_view& levels) {
  const std::string_view level = levels.substr(0, levels.find('/'));
  levels.remove_prefix(std::min(level.size() + 1, levels.size()));
  return level;
}

void check_layout(std::string_view layout) {
  std::multiset<std::string_view> levels;
  for (std::string_view rest = layout; !rest.empty();) levels.insert(take_level(rest));
  const size_t domains = levels.count("domain"), splits = levels.count("split");
  if (levels.count("class") == 1 && domains <= 1 && splits <= 1 &&
      1 + domains + splits + levels.count("any") == levels.size())
    return;
  fail(ErrorKind::usage,
       "--layout {} must name each level of folders as domain, split, class or any, and have one class", layout);
}

bool has_level(std::string_view layout, std::string_view level) { return layout.find(level) != std::string_view::npos; }

// What the folders above have said so far.
struct Place {
  std::string_view domain, label;
  Split split = Split::none;
};

class Collector {
 public:
  Collector(const LayoutContext& context, std::string layout)
      : context_(context),
        layout_(std::move(layout)),
        is_given_(!context.request.layout.empty()),
        images_(context, layout_ + " folders") {}

  Listing read(const Folder& root) {
    images_.listing().samples.reserve(root.total);
    collect(root, layout_, {root.name});
    Listing listing = images_.finish(ClassNames::folders);
    if (!listing.lists.empty()) listing.layout = "folders with tables of labels";
    for (const auto& [folder, split] : splits_under_tables_) {
      for (Sample& sample : listing.samples) {
        if (sample.split == Split::none && sample.file.starts_with(folder)) sample.split = split;
      }
    }
    if (is_given_ && has_level(layout_, "split") && !has_split_ && !listing.samples.empty()) {
      context_.findings.error("--layout {} has a split, but no folder at that level of {} is named train, val or test",
                              layout_, root.path);
    }
    return listing;
  }

 private:
  // `levels` is what is left of the layout, and names the meaning of the folders inside `folder`.
  void collect(const Folder& folder, std::string_view levels, Place place) {
    if (!folder.tables.empty()) return collect_tables(folder, place);
    if (levels.empty()) {
      Listing& listing = images_.listing();
      return add(folder, {.domain = listing.domains.add(place.domain),
                          .label = listing.classes.add(place.label),
                          .split = place.split});
    }
    const std::string_view level = take_level(levels);
    if (level == "split") return collect_splits(folder, levels, place);
    ignore_images_in(folder);
    if (level == "class" && !is_given_) doubt_classes_in(folder);
    for (const Folder& inner : folder.folders) {
      if (level == "domain") place.domain = inner.name;
      if (level == "class") place.label = inner.name;
      collect(inner, levels, place);
    }
  }

  void collect_splits(const Folder& folder, std::string_view below, Place place) {
    const auto splits = splits_in(folder, is_given_);
    if (splits.empty()) {  // one domain may lack the splits that others have
      if (!is_given_ || folder.folders.empty() || !std::ranges::all_of(folder.folders, is_nested) || below != "class") {
        return collect(folder, below, place);
      }
      return context_.findings.error(
          "--layout {} makes {} a split, but it is not named train, val or test; rename it, or give that level as any",
          layout_, folder.folders[0].path);
    }
    has_split_ = true;
    ignore_images_in(folder);
    for (size_t i = 0; const Folder& inner : folder.folders) {
      if (const std::optional<SplitName>& named = splits[i++]) {
        const bool names_domain = !named->rest.empty() && !has_level(layout_, "domain");
        collect(inner, below, {names_domain ? named->rest : place.domain, place.label, named->split});
      } else {
        context_.findings.notice("ignored {} in {}, which is not named train, val or test",
                                 counted(inner.total, "image"), inner.path);
      }
    }
  }

  void collect_tables(const Folder& folder, Place place) {
    const bool is_root_domain = place.domain == context_.folder.filename().native();
    read_tables(folder, {std::string(is_root_domain ? "" : place.domain), place.split}, images_, context_);
    for (size_t i = 0; const std::optional<SplitName>& named : splits_in(folder)) {
      if (named) splits_under_tables_.emplace_back(folder.folders[i].path + '/', named->split);
      ++i;
    }
  }

  void add(const Folder& folder, Sample sample) {
    for (const std::string& name : folder.images) {
      sample.file = folder.path + '/' + name;
      images_.listing().add(sample);
    }
    for (const Folder& inner : folder.folders) add(inner, sample);
  }

  void ignore_images_in(const Folder& folder) const {
    if (folder.images.empty()) return;
    context_.findings.notice("ignored {} in {}, outside any class folder: {}", counted(folder.images.size(), "image"),
                             folder.path, some_of(folder.images, 3));
  }

  // Classes whose folders are divided alike may be splits or cameras, with the real classes inside.
  void doubt_classes_in(const Folder& folder) {
    const std::string shared = has_doubted_ ? "" : shared_inner_name(folder);
    if (shared.empty()) return;
    has_doubted_ = true;
    context_.findings.notice(
        "the folders in {} are taken as classes, though several hold a folder {}; if that is the class, give --layout "
        "{}any/class",
        folder.path, shared, layout_.substr(0, layout_.rfind("class")));
  }

  const LayoutContext& context_;
  std::string layout_;
  bool is_given_, has_split_ = false, has_doubted_ = false;
  ListedImages images_;
  std::vector<std::pair<std::string, Split>> splits_under_tables_;
};

// For a layout that was recognised, and not given.
void check_outcome(const Listing& listing, const Folder& root, const std::string& layout,
                   const LayoutContext& context) {
  const std::vector<std::string>& classes = listing.classes.names();
  if (listing.samples.empty()) {
    if (!has_level(layout, "split") || !listing.lists.empty()) return;
    fail(ErrorKind::data,
         "found no labelled images in {}: its splits have neither class folders nor a table of labels; if {} is a "
         "class, give --layout {}",
         root.path, root.folders[0].name, layout.starts_with("domain") ? "class/split" : "class");
  }
  if (!listing.lists.empty()) return;
  const bool is_one_split = classes.size() == 1 && parse_split(classes[0]);
  if ((is_one_split || has_split_pair(classes)) && context.request.classes.empty()) {
    fail(ErrorKind::data,
         "the classes of {} would be {}, which are named like splits; put class folders inside these, or give --layout "
         "{}",
         root.path, some_of(classes), layout);
  }
  if (listing.domains.size() == 1 && !has_level(layout, "domain")) {
    context.findings.notice("{} is read as a single domain, with the classes {}", context.folder.string(),
                            some_of(classes));
  } else if (listing.domains.size() > 1 && classes.size() == 1 && layout.ends_with("domain/class")) {
    context.findings.notice(
        "{} is read as the domains {} of the one class {}; if those are the classes, give --layout {}class", root.path,
        some_of(listing.domains.names()), classes[0], layout.substr(0, layout.find("domain")));
  }
}

}  // namespace

Listing list_folders(const LayoutContext& context) {
  const std::string& given = context.request.layout;
  if (!given.empty()) check_layout(given);
  FolderScan scan(context.folder, context.findings);
  if (given.empty()) find_tables(scan, context);
  scan.report(context.findings);
  if (!given.empty()) return Collector(context, given).read(scan.root);

  pass_over_idle_levels(scan.root, context);
  const std::string layout = recognise_layout(scan.root, context.request);
  Listing listing = Collector(context, layout).read(scan.root);
  check_outcome(listing, scan.root, layout, context);
  return listing;
}

}  // namespace holdfast

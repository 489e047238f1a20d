#include "data/readers/folder_levels.h"

#include <algorithm>
#include <set>

#include "kernels/base/error.h"

namespace holdfast {
namespace {

std::vector<std::string> names_inside(const Folder& folder) {
  std::vector<std::string> names(folder.folders.size());
  std::ranges::transform(folder.folders, names.begin(), &Folder::name);
  return names;
}

std::set<std::string> folded_classes(const DataRequest& request) {
  std::set<std::string> names;
  for (const std::string& name : request.classes) names.insert(folded(name));
  return names;
}

// With no doubt: there are several splits, or nothing else.
bool holds_splits(const Folder& folder) {
  const auto named = std::ranges::count_if(splits_in(folder), &std::optional<SplitName>::has_value);
  return named > 1 || (named == 1 && folder.folders.size() == 1);
}

class LevelRemover {
 public:
  explicit LevelRemover(const DataRequest& request) : classes_(folded_classes(request)), domains_(request.domains) {}

  // A folder that is named for its images, or after the one that holds it, as unpacking twice leaves it.
  void visit(Folder& folder, bool is_root) {
    for (const Folder* inner = nullptr; (inner = only_folder_in(folder)) != nullptr;) {
      if (!is_word_for_images(inner->name) && (is_root || folded(inner->name) != folded(folder.name))) break;
      if (std::ranges::count(domains_, inner->name) > 0 && inner->name != folder.name) break;
      lift(folder);
    }
    if (!folder.tables.empty()) return;
    while (share_their_only_folder(folder, is_root)) {
      for (Folder& inner : folder.folders) lift(inner);
    }
    for (Folder& inner : folder.folders) visit(inner, false);
  }

  std::vector<std::string> removed;

 private:
  const Folder* only_folder_in(const Folder& folder) const {
    if (!folder.images.empty() || !folder.tables.empty() || folder.folders.size() != 1) return nullptr;
    const Folder& inner = folder.folders[0];
    return classes_.contains(folded(inner.name)) && folded(inner.name) != folded(folder.name) ? nullptr : &inner;
  }

  bool share_their_only_folder(const Folder& parent, bool is_root) const {
    std::set<std::string> below;
    bool names_shared = false;
    for (const Folder& folder : parent.folders) {
      const Folder* inner = only_folder_in(folder);
      if (inner == nullptr || !is_nested(*inner) || find_split(inner->name)) return false;
      if (folded(inner->name) != folded(parent.folders[0].folders[0].name)) return false;
      for (const Folder& each : inner->folders) names_shared |= !below.insert(folded(each.name)).second;
    }
    // Else it may be a class that is new to the run, with its images in several folders.
    const auto is_known = [&](const std::string& name) { return classes_.contains(name) || find_split(name); };
    if (parent.folders.size() < 2 || (!classes_.empty() && std::ranges::none_of(below, is_known))) return false;
    return splits_in(parent).empty() || (names_shared && !is_root);  // inside the outermost splits, it is their domain
  }

  void lift(Folder& folder) {
    Folder inner = std::move(folder.folders[0]);
    removed.push_back(inner.path);
    inner.name = folder.name;
    folder = std::move(inner);
  }

  std::set<std::string> classes_;
  std::vector<std::string> domains_;
};

[[noreturn]] void fail_ambiguous(const Folder& folder, std::string_view finding, std::string_view first,
                                 std::string_view second) {
  fail(ErrorKind::data,
       "the layout of {} is ambiguous: it holds {}, and {}; give --layout {} or --layout {}, or another folder as "
       "--data",
       folder.path, some_of(names_inside(folder)), finding, first, second);
}

// For a folder that is not sure to hold splits. `other` is the layout if it does not.
void refuse_likely_splits(const Folder& folder, bool is_root, std::string_view layout, std::string_view other) {
  // A class may be called "train" too, and then the other classes are as deep, and have other folders inside.
  const bool is_unlike_classes =
      is_root || std::ranges::count_if(folder.folders, is_nested) == 1 || !shared_inner_name(folder).empty();
  if (!splits_in(folder).empty() && is_unlike_classes) {
    fail_ambiguous(folder, "only one of these is named like a split", layout, other);
  }
  std::set<bool> sides;
  for (const Folder& inner : folder.folders) {
    const std::optional<SplitName> named = find_split(inner.name);
    if (!named || !is_nested(inner)) return;
    sides.insert(named->split == Split::train);
  }
  if (sides.size() == 2) fail_ambiguous(folder, "these are named a little like splits", layout, other);
}

// Whether the folders in `parent` are domains that hold classes, as opposed to classes.
bool holds_domains(const Folder& parent, const std::string& prefix, const std::set<std::string>& classes) {
  const auto& folders = parent.folders;
  const auto is_labelled = [](const Folder& folder) { return !folder.tables.empty(); };
  const auto is_class = [&](const Folder& folder) { return classes.contains(folded(folder.name)); };
  const auto holds_class = [&](const Folder& folder) { return std::ranges::any_of(folder.folders, is_class); };
  if (is_labelled(parent)) return false;
  if (std::ranges::any_of(folders, is_labelled)) return true;

  const size_t nested = std::ranges::count_if(folders, is_nested);
  const bool has_classes = std::ranges::any_of(folders, is_class),
             has_them_inside = std::ranges::any_of(folders, holds_class);
  if (has_classes && !has_them_inside) return false;
  const bool names_shared = !shared_inner_name(parent).empty();
  const auto refuse = [&](std::string_view finding) {
    fail_ambiguous(parent, finding, prefix + "domain/class", prefix + "class");
  };
  if (nested == 0 || nested < folders.size()) {
    if (names_shared) refuse("some of these hold images while others hold folders");
    return false;
  }
  if (nested > 1 && !names_shared && (has_classes || !has_them_inside))
    refuse("the folders inside these have no name in common");
  return true;
}

// A folder of domains or splits where a class should be shows that --data is a level too high.
void refuse_deeper_layout(const Folder& root) {
  for (const Folder& domain : root.folders) {
    const auto& inner = domain.folders;
    if (!domain.tables.empty()) continue;
    if (std::ranges::any_of(inner, holds_splits) ||
        (root.folders.size() == 1 && std::ranges::all_of(inner, is_nested))) {
      fail(ErrorKind::data,
           "{} looks like a whole data set and not one domain; give it as --data, or give --layout domain/class",
           domain.path);
    }
  }
}

}  // namespace

std::vector<std::optional<SplitName>> splits_in(const Folder& folder, bool are_splits) {
  std::vector<std::optional<SplitName>> splits = splits_among(names_inside(folder), are_splits);
  size_t named = 0;
  for (size_t i = 0; i < splits.size(); ++i) {
    if (splits[i] && is_nested(folder.folders[i])) return splits;
    named += splits[i].has_value();
  }
  // A class may be called "train" too, but then it holds images and not classes.
  if (named < 2 || named < splits.size()) splits.clear();
  return splits;
}

void pass_over_idle_levels(Folder& root, const LayoutContext& context) {
  LevelRemover remover(context.request);
  remover.visit(root, true);
  if (remover.removed.empty()) return;
  context.findings.notice("not a domain, a split or a class, but passed through: {}", some_of(remover.removed, 2));
}

std::string recognise_layout(const Folder& root, const DataRequest& request) {
  const std::set<std::string> classes = folded_classes(request);
  const auto& top = root.folders;
  if (!root.tables.empty()) return "class";
  if (holds_splits(root)) {
    const auto splits = splits_in(root);
    const auto weight = [&](const Folder& folder) {
      return std::pair(splits[&folder - top.data()] && is_nested(folder), folder.total);
    };
    return holds_domains(*std::ranges::max_element(top, {}, weight), "split/", classes) ? "split/domain/class"
                                                                                        : "split/class";
  }
  if (std::ranges::any_of(top, [](const Folder& domain) { return domain.tables.empty() && holds_splits(domain); })) {
    return "domain/split/class";
  }
  refuse_likely_splits(root, /*is_root=*/true, "split/class", "domain/class");
  if (!holds_domains(root, "", classes)) return "class";
  for (const Folder& domain : top)
    refuse_likely_splits(domain, /*is_root=*/false, "domain/split/class", "domain/class");
  refuse_deeper_layout(root);
  return "domain/class";
}

std::string shared_inner_name(const Folder& parent) {
  std::set<std::string> seen;
  for (const Folder& folder : parent.folders) {
    if (!is_nested(folder)) continue;
    for (const Folder& inner : folder.folders) {
      if (!seen.insert(folded(inner.name)).second) return inner.name;
    }
  }
  return {};
}

}  // namespace holdfast

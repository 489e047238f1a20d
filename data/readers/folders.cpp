// Images in folders whose names give the domain, the split and the class.
#include <algorithm>
#include <set>

#include "data/readers/folder_tree.h"
#include "data/readers/layouts.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

// A layout is the meaning of each level of folders, outermost first.
constexpr std::string_view kLayouts[] = {"domain/split/class", "split/domain/class", "domain/class", "split/class",
                                         "class"};

// Most of its images are in further folders.
bool is_nested(const Folder& folder) { return 2 * std::ssize(folder.images) < folder.total; }

// A class may be called "train" too, but then it holds images and not classes.
bool is_split(const Folder& folder) { return parse_split(folder.name) && is_nested(folder); }

bool holds_splits(const Folder& folder) {
  const auto named = [](const Folder& inner) { return parse_split(inner.name).has_value(); };
  const auto count = std::count_if(folder.folders.begin(), folder.folders.end(), named);
  const bool all_named = count == std::ssize(folder.folders);
  const bool any_split = std::any_of(folder.folders.begin(), folder.folders.end(), is_split);
  return count > 1 ? all_named || any_split : all_named && any_split;
}

[[noreturn]] void fail_ambiguous(const Folder& folder, std::string_view finding, std::string_view first,
                                 std::string_view second) {
  std::vector<std::string> names;
  for (const Folder& inner : folder.folders) names.push_back(inner.name);
  fail(ErrorKind::data,
       "the layout of {} is ambiguous: it holds {}, and {}; give --layout {} or --layout {}, or another folder as "
       "--data",
       folder.path, some_of(names), finding, first, second);
}

// Whether the folders in `parent` are domains that hold classes, as opposed to classes.
bool holds_domains(const Folder& parent, const std::string& prefix) {
  std::set<std::string> inner_names;
  bool names_shared = false;
  size_t nested = 0;
  for (const Folder& folder : parent.folders) {
    if (!is_nested(folder)) continue;
    ++nested;
    for (const Folder& inner : folder.folders) names_shared |= !inner_names.insert(folded(inner.name)).second;
  }
  const auto refuse = [&](std::string_view finding) {
    fail_ambiguous(parent, finding, prefix + "domain/class", prefix + "class");
  };
  if (nested == 0 || nested < parent.folders.size()) {
    if (names_shared) refuse("some of these hold images while others hold folders");
    return false;
  }
  if (nested > 1 && !names_shared) refuse("the folders inside these have no name in common");
  return true;
}

// A folder of domains or splits where a class should be shows that --data is a level too high.
void refuse_deeper_layout(const Folder& root) {
  for (const Folder& domain : root.folders) {
    const auto& inner = domain.folders;
    if (std::any_of(inner.begin(), inner.end(), holds_splits) ||
        (root.folders.size() == 1 && std::all_of(inner.begin(), inner.end(), is_nested))) {
      fail(ErrorKind::data,
           "{} looks like a whole data set and not one domain; give it as --data, or give --layout domain/class",
           domain.path);
    }
  }
}

std::string recognise(const Folder& root) {
  const auto& top = root.folders;
  if (holds_splits(root)) {
    const auto largest = std::max_element(top.begin(), top.end(), [](const Folder& a, const Folder& b) {
      return std::pair(is_split(a), a.total) < std::pair(is_split(b), b.total);
    });
    return holds_domains(*largest, "split/") ? "split/domain/class" : "split/class";
  }
  if (std::any_of(top.begin(), top.end(), holds_splits)) return "domain/split/class";
  if (std::any_of(top.begin(), top.end(), is_split)) {
    fail_ambiguous(root, "only one of these is named like a split", "split/class", "domain/class");
  }
  if (!holds_domains(root, "")) return "class";
  refuse_deeper_layout(root);
  return "domain/class";
}

class Collector {
 public:
  Collector(const LayoutContext& context, Listing& listing) : context_(context), listing_(listing) {}

  // `levels` is what is left of the layout, and names the meaning of the folders inside `folder`.
  void collect(const Folder& folder, std::string_view levels, std::string_view domain, Split split) {
    const std::string_view level = levels.substr(0, levels.find('/'));
    const std::string_view below = levels.substr(std::min(level.size() + 1, levels.size()));
    if (level == "split" && !holds_splits(folder) &&
        std::none_of(folder.folders.begin(), folder.folders.end(), is_split)) {
      return collect(folder, below, domain, Split::none);  // one domain may lack the splits that others have
    }
    if (!folder.images.empty()) {
      context_.findings.notice("ignored {} in {}, outside any class folder: {}", counted(folder.images.size(), "image"),
                               folder.path, some_of(folder.images, 3));
    }
    for (const Folder& inner : folder.folders) {
      if (level == "domain") {
        collect(inner, below, inner.name, split);
      } else if (level == "class") {
        add(inner, {.domain = listing_.domains.add(domain), .label = listing_.classes.add(inner.name), .split = split});
      } else if (const auto named = parse_split(inner.name)) {
        collect(inner, below, domain, *named);
      } else {
        context_.findings.notice("ignored {} in {}, which is not named train, val or test",
                                 counted(inner.total, "image"), inner.path);
      }
    }
  }

 private:
  void add(const Folder& folder, Sample sample) {
    for (const std::string& name : folder.images) {
      sample.file = folder.path + '/' + name;
      listing_.add(sample);
    }
    for (const Folder& inner : folder.folders) add(inner, sample);
  }

  const LayoutContext& context_;
  Listing& listing_;
};

}  // namespace

Listing list_folders(const LayoutContext& context) {
  std::string layout = context.request.layout;
  if (!layout.empty() && std::find(std::begin(kLayouts), std::end(kLayouts), layout) == std::end(kLayouts)) {
    const std::vector<std::string> known(std::begin(kLayouts), std::end(kLayouts));
    fail(ErrorKind::usage, "--layout {} is not one of {}", layout, some_of(known));
  }
  const Folder root = scan_folder(context.folder, context.findings);
  if (layout.empty()) layout = recognise(root);

  Listing listing;
  listing.layout = layout + " folders";
  listing.samples.reserve(root.total);
  Collector(context, listing).collect(root, layout, root.name, Split::none);
  if (context.request.layout.empty() && layout.find("domain") == std::string::npos && !listing.samples.empty()) {
    context.findings.notice("{} is read as a single domain, with the classes {}", root.path,
                            some_of(listing.classes.names()));
  }
  return listing;
}

}  // namespace holdfast

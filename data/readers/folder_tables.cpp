#include "data/readers/folder_tables.h"

#include <algorithm>

#include "data/readers/splits.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

std::string extension_of(const std::string& file) { return lowercase(fs::path(file).extension().native()); }
std::string stem_of(const std::string& file) { return fs::path(file).stem(); }

bool is_text(const std::string& file) { return extension_of(file) == ".txt"; }

bool may_be_table(const std::string& file) {
  constexpr std::string_view kExtensions[] = {".csv", ".tsv", ".jsonl", ".ndjson", ".txt"};
  return std::ranges::count(kExtensions, extension_of(file)) > 0 &&
         lowercase(stem_of(file)).find("submission") == std::string::npos;  // whose labels are made up
}

// These count even beside folders that could be classes.
bool has_standard_name(const std::string& file) {
  const std::string stem = lowercase(stem_of(file));
  return !is_text(file) && (stem == "metadata" || stem == "_classes");
}

// Its images are in it, or in folders that cannot be classes.
bool lacks_classes(const Folder& folder) {
  return std::ranges::all_of(folder.folders, [&](const Folder& inner) {
    const bool is_no_class =
        is_word_for_images(inner.name) || find_split(inner.name) || folded(inner.name) == folded(folder.name);
    return is_no_class && lacks_classes(inner);
  });
}

void read_table(const std::string& file, const ListName& list, ListedImages& images, const LayoutContext& context) {
  const bool is_list = is_text(file) && !why_not_a_manifest(file).empty();
  (is_list ? read_list : read_manifest)(file, list, images, context);
}

class TableFinder {
 public:
  TableFinder(const std::vector<std::string>& files, const LayoutContext& context) : context_(context) {
    for (const std::string& file : files) {
      if (may_be_table(file)) candidates_[fs::path(file).parent_path()].push_back(file);
    }
  }

  // The deepest that may be a domain or a split is two levels down.
  void visit(Folder& folder, int depth) {
    if (const auto found = candidates_.find(folder.path); found != candidates_.end()) {
      if (!lacks_classes(folder)) hand_to_splits(folder, found->second);
      folder.tables = choose(folder, found->second, depth == 0);
      used.insert(folder.tables.begin(), folder.tables.end());
    }
    if (!folder.tables.empty() || depth == 2) return;
    for (Folder& inner : folder.folders) visit(inner, depth + 1);
  }

  std::set<std::string> used;

 private:
  // Beside a train/ that has class folders, test.csv labels a test/ that has none.
  void hand_to_splits(const Folder& folder, std::vector<std::string>& files) {
    for (const Folder& inner : folder.folders) {
      const std::optional<SplitName> split = find_split(inner.name);
      if (!split || !lacks_classes(inner)) continue;
      std::erase_if(files, [&](const std::string& file) {
        const std::optional<SplitName> named = find_split(stem_of(file));
        if (!named || named->split != split->split) return false;
        if (numbers_named_classes(file, folder)) {
          context_.findings.notice("{} is not used: its labels are numbers, and the class folders have names", file);
        } else {
          candidates_[inner.path].push_back(file);
        }
        return true;
      });
    }
  }

  std::vector<std::string> choose(const Folder& folder, std::vector<std::string> files, bool is_root) const {
    constexpr int kMostTexts = 8;  // more are notes on single images
    const bool is_split = !is_root && find_split(folder.name), needs_labels = lacks_classes(folder);
    if (!is_split || std::ranges::count_if(files, is_text) > kMostTexts) std::erase_if(files, is_text);
    std::ranges::sort(files, natural_less);

    std::erase_if(files, [&](const std::string& file) {
      if (needs_labels) return is_root || is_split ? !is_table(file) : !has_several_classes(file);
      if (has_standard_name(file) && std::ranges::none_of(folder.folders, is_nested) && has_several_classes(file))
        return false;
      if (is_root) context_.findings.notice("{} is not used; if it is the manifest, give it as --data", file);
      return true;
    });
    if (std::ranges::any_of(files, has_standard_name)) std::erase_if(files, std::not_fn(has_standard_name));
    const auto is_of_split = [&](const std::string& file) { return !is_split && find_split(stem_of(file)); };
    if (files.size() > 1 && !std::ranges::all_of(files, is_of_split)) {
      fail(ErrorKind::data, "each of {} could label the images of {}; give one as --data, or remove the others",
           some_of(files), folder.path);
    }
    return files;
  }

  // Where the images can have no other labels, it says why not.
  bool is_table(const std::string& file) const try {
    if (is_text(file) && !first_listed_path(file).empty()) return true;
    const std::string cause = why_not_a_manifest(file);
    if (!cause.empty()) context_.findings.notice("{} is not used: {}", file, cause);
    return cause.empty();
  } catch (const Error&) {
    return !is_text(file);  // reading it will say what is wrong
  }

  std::vector<std::string> classes_in(const std::string& file) const {
    Findings unsaid([](const std::string&) {});
    const LayoutContext trial{context_.request, unsaid, context_.folder};
    ListedImages images(trial, "");
    read_table(file, {"", Split::none}, images, trial);
    return images.listing().classes.names();
  }

  // Nothing says which folder's class each number would be.
  bool numbers_named_classes(const std::string& file, const Folder& parent) const try {
    const auto is_number = [](const std::string& name) { return parse_integer(name).has_value(); };
    const auto has_named_classes = [&](const Folder& split) {
      return !lacks_classes(split) && std::ranges::none_of(split.folders, is_number, &Folder::name);
    };
    const std::vector<std::string> classes = classes_in(file);
    return !classes.empty() && std::ranges::all_of(classes, is_number) &&
           std::ranges::any_of(parent.folders, has_named_classes);
  } catch (const Error&) {
    return false;  // reading it will say what is wrong
  }

  // Folders that could be classes yield only to what is plainly a table of labels, not to one of boxes or cameras.
  bool has_several_classes(const std::string& file) const try {
    if (!is_named_for_labels(file)) return false;
    const std::string stem = lowercase(stem_of(file));
    const bool says_labels = stem == "_classes" || stem.find("label") != std::string::npos;
    return classes_in(file).size() > 1 && (says_labels || has_label_heading(file));
  } catch (const Error& error) {
    if (has_standard_name(file)) context_.findings.notice("not used for labels: {}", error.what());
    return false;
  }

  static bool is_named_for_labels(const std::string& file) {
    const std::string stem = lowercase(stem_of(file));
    return has_standard_name(file) || find_split(stem) || stem == "manifest" ||
           stem.find("label") != std::string::npos || stem == lowercase(folder_of(file));
  }

  const LayoutContext& context_;
  std::map<std::string, std::vector<std::string>> candidates_;  // by folder
};

}  // namespace

void find_tables(FolderScan& scan, const LayoutContext& context) {
  TableFinder finder(scan.other_files, context);
  finder.visit(scan.root, 0);
  std::erase_if(scan.other_files, [&](const std::string& file) { return finder.used.contains(file); });
}

void read_tables(const Folder& folder, const ListName& list, ListedImages& images, const LayoutContext& context) {
  const std::vector<Sample>& samples = images.listing().samples;
  const size_t before = samples.size();
  bool is_all_read = true;
  for (const std::string& file : folder.tables) {
    ListName own = list;
    if (const auto named = find_split(stem_of(file)); named && list.split == Split::none && folder.tables.size() > 1) {
      own = {named->rest.empty() ? list.domain : named->rest, named->split};
    }
    is_all_read &= context.request.reads(own.split);
    read_table(file, own, images, context);
  }
  if (const int64_t unlisted = folder.total - static_cast<int64_t>(samples.size() - before);
      unlisted > 0 && is_all_read) {
    context.findings.notice("ignored {} in {} that no row of {} labels", counted(unlisted, "image"), folder.path,
                            some_of(folder.tables));
  }
}

}  // namespace holdfast

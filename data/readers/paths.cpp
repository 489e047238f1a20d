#include "data/readers/paths.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <unordered_map>

#include "data/readers/folder_tree.h"
#include "data/readers/splits.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

bool is_file(const std::string& path) {
  std::error_code absent;
  return fs::is_regular_file(path, absent);
}

bool is_folder(const std::string& path) {
  std::error_code absent;
  return fs::is_directory(path, absent);
}

// An absolute path, a Windows drive or a URL, which says nothing of where it starts here.
bool is_absolute(std::string_view path) { return path.starts_with('/') || path.find(":/") != std::string_view::npos; }

// The path in a URL, or in its query if that is where it stands, as in Label Studio's /data/local-files/?d=a%20b.jpg.
std::string path_in_url(std::string_view url) {
  const std::string_view before_query = url.substr(0, url.find('?'));
  const bool is_in_query = before_query.size() < url.size() && !has_image_extension(before_query);
  url = is_in_query ? url.substr(url.find('=') + 1) : before_query;
  std::string path;
  for (size_t at = 0; at < url.size(); ++at) {
    const char *digits = &url[at] + 1, *end = url.data() + std::min(at + 3, url.size());
    uint8_t byte = 0;
    const bool is_escape = url[at] == '%' && std::from_chars(digits, end, byte, 16).ptr - digits == 2 && byte != 0;
    path += is_escape ? static_cast<char>(byte) : url[at];
    at += is_escape ? 2 : 0;
  }
  return path;
}

// Finds files under names that differ a little from those on the disk.
class Disk {
 public:
  // `folder` ends in a slash. Empty if there is no such file.
  std::string find(std::string folder, std::string_view path) {
    for (size_t slash = 0; (slash = path.find('/')) != std::string_view::npos; path.remove_prefix(slash + 1)) {
      std::string name(path.substr(0, slash));
      if (name.empty()) continue;
      if (!is_folder(folder + name)) name = name_in(folder, name);
      if (name.empty()) return {};
      folder += name + '/';
    }
    std::string file = folder + std::string(path);
    if (is_file(file)) return file;
    file = folder + name_in(folder, path);
    return is_file(file) ? file : "";
  }

 private:
  static std::string_view stem_of(std::string_view name) { return name.substr(0, name.rfind('.')); }

  // A spreadsheet drops the zeros before a number.
  static std::string key_of(std::string_view name) {
    const bool is_number = name.find_first_not_of("0123456789") == std::string_view::npos;
    return is_number ? std::string(name.substr(std::min(name.find_first_not_of('0'), name.size()))) : folded(name);
  }

  // Empty if there is none.
  std::string name_in(const std::string& folder, std::string_view wanted) {
    const auto [entry, is_new] = folders_.try_emplace(folder);
    auto& names = entry->second;
    for (const std::string& name : is_new ? names_in(folder) : std::vector<std::string>()) {
      names[key_of(name)].push_back(name);
      if (has_image_extension(name)) names[key_of(stem_of(name))].push_back(name);
    }
    const auto found = names.find(key_of(wanted));
    if (wanted.empty() || found == names.end()) return {};
    if (found->second.size() == 1) return found->second[0];

    std::vector<std::string> exact = found->second;
    std::erase_if(exact, [spelling = composed(wanted)](const std::string& name) {
      return composed(name) != spelling && (!has_image_extension(name) || composed(stem_of(name)) != spelling);
    });
    if (exact.size() > 1) std::erase_if(exact, [](const std::string& name) { return !has_image_extension(name); });
    if (exact.size() == 1) return exact[0];
    fail(ErrorKind::data, "'{}' could be any of {} in {}; give its whole name", wanted, some_of(found->second), folder);
  }

  std::map<std::string, std::unordered_map<std::string, std::vector<std::string>>> folders_;
};

class Finder {
 public:
  Finder(Listing& listing, std::span<const std::string> roots, bool root_is_given, Findings& findings)
      : listing_(listing), roots_(roots), root_is_given_(root_is_given), findings_(findings) {}

  void find(Sample& sample) {
    const std::string& root = roots_[sample.list];
    const std::string_view path = std::string_view(sample.file).substr(sample.file.starts_with(root) ? root.size() : 0);
    const auto [entry, is_first] = starts_.try_emplace({sample.list, sample.split}, Start{root});
    Start& start = entry->second;
    if (is_first) start.is_as_written = is_file(sample.file);
    // Asking the disk about every row would take as long as loading the set from the cache.
    if (start.is_as_written && is_ordinary(path)) return;
    try {
      if (is_first && !root_is_given_ && !start.is_as_written && locate(root, path).file.empty()) {
        start.folder = inner_start(root, path, sample.split);
      }
      Found found = locate(start.folder, path);
      if (found.is_tail) tails_.emplace_back(&sample, sample.file);
      if (!found.file.empty()) sample.file = std::move(found.file);
    } catch (const Error& error) {
      findings_.error("{}{}", listing_.origin(sample), error.what());
    }
  }

  // Cutting a path short must not make two images one, as it would day/1.png and night/1.png.
  void check_tails() {
    if (tails_.empty()) return;
    std::unordered_map<const Sample*, std::string_view> listed_as(tails_.begin(), tails_.end());
    std::unordered_map<std::string, std::set<std::string>> paths_of_file;
    for (const Sample& sample : listing_.samples) {
      paths_of_file[sample.file].emplace(listed_as.contains(&sample) ? listed_as.at(&sample) : sample.file);
    }
    const Sample& first = *tails_[0].first;
    findings_.notice("{}{} does not exist, and is taken for {}; the same goes for {} more", listing_.origin(first),
                     tails_[0].second, first.file, tails_.size() - 1);
    for (const auto& [sample, path] : tails_) {
      if (paths_of_file.at(sample->file).size() == 1) continue;
      findings_.error("{}{} does not exist, and its tail {} is also that of another row", listing_.origin(*sample),
                      path, sample->file);
    }
  }

 private:
  // Of the rows of one split in one list.
  struct Start {
    std::string folder;
    bool is_as_written = false;  // its first row's file is where it says
  };
  struct Found {
    std::string file;
    bool is_tail = false;
  };

  bool is_ordinary(std::string_view path) const {
    const auto is_ascii = [](char letter) { return (letter & 0x80) == 0; };
    return std::ranges::all_of(path, is_ascii) && has_image_extension(path) && !(root_is_given_ && is_absolute(path));
  }

  Found locate(const std::string& root, std::string_view path) {
    if (std::string file = disk_.find(path.starts_with('/') ? "/" : root, path); !file.empty()) return {file};
    if (!root_is_given_ && !is_absolute(path)) return {};
    for (const std::string& whole : {std::string(path), path_in_url(path)}) {
      for (size_t start = 0; start != std::string::npos; start = whole.find('/', start + 1)) {
        if (std::string file = disk_.find(root, whole.substr(start)); !file.empty()) return {file, true};
      }
    }
    return {};
  }

  // The one folder like train/ or images/ that has the file, up to two levels down; else `root`.
  std::string inner_start(const std::string& root, std::string_view path, Split split) {
    const auto inside = [&](const std::string& folder) {
      std::vector<std::string> folders;
      for (const std::string& name : names_in(folder)) {
        const std::optional<SplitName> named = find_split(name);
        const bool suits =
            named ? named->split == (split == Split::none ? Split::train : split) : is_word_for_images(name);
        if (suits && is_folder(folder + name)) folders.push_back(folder + name + '/');
      }
      return folders;
    };
    std::vector<std::string> starts = inside(root);
    for (const std::string& folder : std::vector(starts)) std::ranges::copy(inside(folder), std::back_inserter(starts));
    std::erase_if(starts, [&](const std::string& folder) { return locate(folder, path).file.empty(); });
    return starts.size() == 1 ? starts[0] : root;
  }

  Listing& listing_;
  std::span<const std::string> roots_;
  bool root_is_given_;
  Findings& findings_;
  Disk disk_;
  std::map<std::pair<int32_t, Split>, Start> starts_;
  std::vector<std::pair<const Sample*, std::string>> tails_;  // with the file as it was listed
};

}  // namespace

void find_listed_files(Listing& listing, std::span<const std::string> roots, bool root_is_given, Findings& findings) {
  Finder finder(listing, roots, root_is_given, findings);
  for (Sample& sample : listing.samples) {
    if (sample.list >= 0) finder.find(sample);
  }
  finder.check_tails();

  // One error for a wrong starting folder, and not one per line.
  const std::vector<Sample>& samples = listing.samples;
  if (samples.empty() || std::ranges::any_of(samples, is_file, &Sample::file)) return;
  fail(ErrorKind::data, "{}{} does not exist, nor does any other listed image; --image-root says where paths start",
       listing.origin(samples[0]), samples[0].file);
}

}  // namespace holdfast

#include "data/readers/folder_tree.h"

#include <algorithm>
#include <filesystem>

#include "data/limits.h"
#include "data/readers/files.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

// With formats that cannot be read, so that such a file is named and not passed over.
bool has_image_extension(std::string_view name) {
  constexpr std::string_view kExtensions[] = {".jpg",  ".png",  ".jpeg", ".jpe", ".jfif", ".bmp", ".gif",
                                              ".pbm",  ".pgm",  ".ppm",  ".pnm", ".webp", ".tif", ".tiff",
                                              ".heic", ".heif", ".avif", ".jp2", ".jxl"};
  const std::string extension = lowercase(name.substr(std::min(name.rfind('.'), name.size())));
  return std::find(std::begin(kExtensions), std::end(kExtensions), extension) != std::end(kExtensions);
}

std::string_view name_of(const fs::directory_entry& entry) {
  const std::string_view path = entry.path().native();
  return path.substr(path.rfind('/') + 1);
}

class Scanner {
 public:
  explicit Scanner(Findings& findings) : findings_(findings) {}

  // `real` is the folder's path with every link resolved.
  void scan(Folder& folder, const fs::path& real) {
    if (std::ssize(open_) > limits::kFolderDepth) {
      fail(ErrorKind::data, "{} is over the limit of {} folders deep", folder.path, limits::kFolderDepth);
    }
    if (++folders_ > limits::kFolders) fail_over_limit(folder, limits::kFolders, "folders");
    open_.push_back(real);
    for (const std::string& name : read_entries(folder)) {
      Folder inner{.name = name, .path = fs::path(folder.path) / name};
      std::error_code error;
      const fs::path target = fs::is_symlink(real / name, error) ? fs::canonical(real / name, error) : real / name;
      if (std::any_of(open_.begin(), open_.end(), [&](const fs::path& open) { return is_inside(open, target); })) {
        findings_.notice("{} links back to a folder that holds it, and is not followed", inner.path);
        continue;
      }
      scan(inner, target);
      folder.total += inner.total;
      if (inner.total > 0) {
        folder.folders.push_back(std::move(inner));
      } else {
        empty_.push_back(inner.path);
      }
    }
    open_.pop_back();
  }

  void report() const {
    if (!others_.empty()) {
      findings_.notice("ignored {} without an image's extension: {}", counted(others_.size(), "file"),
                       some_of(others_, 3));
    }
    if (!empty_.empty()) {
      findings_.notice("ignored {} without images: {}", counted(empty_.size(), "folder"), some_of(empty_));
    }
  }

 private:
  [[noreturn]] static void fail_over_limit(const Folder& folder, int64_t limit, std::string_view what) {
    fail(ErrorKind::data, "the data set is over the limit of {} {}, at {}", limit, what, folder.path);
  }

  // Fills in the folder's own images, and returns the names of its folders.
  std::vector<std::string> read_entries(Folder& folder) {
    std::vector<std::string> inner;
    std::error_code error;
    for (fs::directory_iterator entry(folder.path, error), end; entry != end; entry.increment(error)) {
      if (++files_ > limits::kFiles) fail_over_limit(folder, limits::kFiles, "files");
      const std::string_view name = name_of(*entry);
      if (is_clutter(name)) continue;
      std::error_code unreachable;
      if (entry->is_directory(unreachable)) {
        inner.emplace_back(name);
      } else if (has_image_extension(name)) {
        folder.images.emplace_back(name);
      } else if (unreachable) {  // it may be a whole domain, on a disk that is not mounted
        findings_.error("cannot follow the link {}: {}", entry->path().string(), unreachable.message());
      } else {
        others_.push_back(entry->path());
      }
    }
    if (error) findings_.error("cannot read the folder {}: {}", folder.path, error.message());
    std::sort(inner.begin(), inner.end(), natural_less);
    std::sort(folder.images.begin(), folder.images.end(), natural_less);
    folder.total = std::ssize(folder.images);
    return inner;
  }

  Findings& findings_;
  std::vector<fs::path> open_;  // the folders being scanned, outermost first
  std::vector<std::string> others_, empty_;
  int64_t files_ = 0, folders_ = 0;
};

}  // namespace

Folder scan_folder(const std::string& path, Findings& findings) {
  Folder root{.name = fs::path(path).filename(), .path = path};
  std::error_code unreadable;  // the scan reports it
  Scanner scanner(findings);
  scanner.scan(root, fs::canonical(path, unreadable));
  scanner.report();
  return root;
}

bool is_clutter(std::string_view name) {
  constexpr std::string_view kNames[] = {
      "__MACOSX", "Thumbs.db", "desktop.ini", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"};
  return name.starts_with('.') || std::find(std::begin(kNames), std::end(kNames), name) != std::end(kNames);
}

std::vector<std::string> names_in(const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(path, error), end; entry != end; entry.increment(error)) {
    if (!is_clutter(name_of(*entry))) names.emplace_back(name_of(*entry));
  }
  std::sort(names.begin(), names.end(), natural_less);
  return names;
}

}  // namespace holdfast

#include "data/readers/folder_tree.h"

#include <algorithm>
#include <filesystem>

#include "data/limits.h"
#include "data/readers/files.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

bool has_extension(std::string_view name, std::span<const std::string_view> extensions) {
  const std::string extension = lowercase(name.substr(std::min(name.rfind('.'), name.size())));
  return std::find(extensions.begin(), extensions.end(), extension) != extensions.end();
}

std::string_view name_of(const fs::directory_entry& entry) {
  const std::string_view path = entry.path().native();
  return path.substr(path.rfind('/') + 1);
}

class Scanner {
 public:
  Scanner(FolderScan& result, Findings& findings) : result_(result), findings_(findings) {}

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
        result_.empty_folders.push_back(inner.path);
      }
    }
    open_.pop_back();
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
        result_.other_files.push_back(entry->path());
      }
    }
    if (error) findings_.error("cannot read the folder {}: {}", folder.path, error.message());
    std::sort(inner.begin(), inner.end(), natural_less);
    std::sort(folder.images.begin(), folder.images.end(), natural_less);
    folder.total = std::ssize(folder.images);
    return inner;
  }

  FolderScan& result_;
  Findings& findings_;
  std::vector<fs::path> open_;  // the folders being scanned, outermost first
  int64_t files_ = 0, folders_ = 0;
};

}  // namespace

FolderScan::FolderScan(const std::string& path, Findings& findings)
    : root{.name = fs::path(path).filename(), .path = path} {
  std::error_code unreadable;  // the scan reports it
  Scanner(*this, findings).scan(root, fs::canonical(path, unreadable));
}

void FolderScan::report(Findings& findings) const {
  constexpr std::string_view kArchives[] = {".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".rar"};
  if (!other_files.empty()) {
    findings.notice("ignored {} without an image's extension: {}", counted(other_files.size(), "file"),
                    some_of(other_files, 3));
  }
  const auto archive =
      std::ranges::find_if(other_files, [&](const std::string& file) { return has_extension(file, kArchives); });
  if (archive != other_files.end()) findings.notice("{} is an archive; unpack it if it holds images to use", *archive);
  if (!empty_folders.empty()) {
    findings.notice("ignored {} without images: {}", counted(empty_folders.size(), "folder"), some_of(empty_folders));
  }
}

bool has_image_extension(std::string_view name) {
  constexpr std::string_view kExtensions[] = {".jpg",  ".png",  ".jpeg", ".jpe",  ".jfif", ".bmp", ".gif",
                                              ".pbm",  ".pgm",  ".ppm",  ".pnm",  ".webp", ".tif", ".tiff",
                                              ".heic", ".heif", ".hif",  ".avif", ".jp2",  ".jxl"};
  return has_extension(name, kExtensions);
}

bool is_word_for_images(std::string_view name) {
  constexpr std::string_view kWords[] = {"images", "imgs", "img", "jpg", "jpeg", "png", "jpegimages"};
  return std::ranges::count(kWords, lowercase(name)) > 0;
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

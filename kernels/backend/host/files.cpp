#include "kernels/backend/host/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <random>

#include "kernels/base/error.h"

namespace holdfast {
namespace {

constexpr std::string_view kPartial = ".partial";

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::string read_file(const std::filesystem::path& path) {
  std::error_code error;
  const size_t size = std::filesystem::file_size(path, error);
  if (error) fail(ErrorKind::data, "cannot read {}: {}", path.string(), error.message());
  std::string bytes(size, '\0');
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file || std::fread(bytes.data(), 1, size, file.get()) != size) {
    fail(ErrorKind::data, "cannot read {}: {}", path.string(), std::strerror(errno));
  }
  return bytes;
}

void replace_file(const std::filesystem::path& path, const std::vector<std::string_view>& pieces, Access access) {
  auto mode = static_cast<mode_t>(access);
  if (struct stat earlier{}; stat(path.c_str(), &earlier) == 0) mode &= earlier.st_mode | S_IRUSR | S_IWUSR;
  // Hosts that share a folder may share a process id too.
  const std::string partial = fmt::format("{}.{:08x}{}", path.string(), std::random_device()(), kPartial);
  const int descriptor = open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  const File file(descriptor < 0 ? nullptr : fdopen(descriptor, "wb"));
  bool written = file != nullptr;
  for (const std::string_view piece : pieces) {
    written = written && std::fwrite(piece.data(), 1, piece.size(), file.get()) == piece.size();
  }
  if (!written || std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0 ||
      std::rename(partial.c_str(), path.c_str()) != 0) {
    const int cause = errno;
    std::remove(partial.c_str());
    fail(ErrorKind::data, "cannot write {}: {}", path.string(), std::strerror(cause));
  }
  sync_folder(std::filesystem::absolute(path).parent_path());
}

void remove_partial_files(const std::filesystem::path& path) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(absolute(path).parent_path(), ignored)) {
    if (entry.path().extension() == kPartial && entry.path().stem().stem() == path.filename()) {
      std::filesystem::remove(entry.path(), ignored);
    }
  }
}

void sync_folder(const std::filesystem::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_CLOEXEC);
  fsync(descriptor);
  close(descriptor);
}

std::filesystem::path cache_folder() {
  for (const auto& [variable, below] :
       {std::pair{"HOLDFAST_CACHE", ""}, {"XDG_CACHE_HOME", "holdfast"}, {"HOME", ".cache/holdfast"}}) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && *folder != '\0') return std::filesystem::path(folder) / below;
  }
  return {};
}

}  // namespace holdfast

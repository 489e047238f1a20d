#include "kernels/common/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "kernels/common/error.h"

namespace holdfast {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

}  // namespace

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

void replace_file(const std::filesystem::path& path, const std::vector<std::string_view>& pieces) {
  const std::string partial = fmt::format("{}.{}.partial", path.string(), getpid());
  const File file(std::fopen(partial.c_str(), "wb"));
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
  // So that after a power cut no later file has arrived without this one. Not every file system can.
  const int folder = open(std::filesystem::absolute(path).parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  fsync(folder);
  close(folder);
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

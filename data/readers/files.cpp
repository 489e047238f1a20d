#include "data/readers/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "data/limits.h"
#include "kernels/backend/host/files.h"
#include "kernels/base/error.h"

namespace holdfast {

size_t size_of_file(const std::filesystem::path& file) {
  std::error_code error;
  const size_t size = std::filesystem::file_size(file, error);
  if (error) fail(ErrorKind::data, "cannot read {}: {}", file.string(), error.message());
  return size;
}

int64_t checked_rows(int64_t rows, const std::string& file) {
  if (rows > limits::kFiles) fail(ErrorKind::data, "{} is over the limit of {} images", file, limits::kFiles);
  return rows;
}

MappedFile::MappedFile(const std::filesystem::path& file) : size_(size_of_file(file)) {
  const Descriptor descriptor(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (descriptor.number() < 0 || !map(descriptor.number(), PROT_READ)) {
    fail(ErrorKind::data, "cannot read {}: {}", file.string(), std::strerror(errno));
  }
}

MappedFile::MappedFile(int descriptor, size_t size) : size_(size) {
  if (!map(descriptor, PROT_READ | PROT_WRITE)) {
    fail(ErrorKind::memory, "cannot map {}: {}", format_bytes(size), std::strerror(errno));
  }
}

bool MappedFile::map(int descriptor, int protection) {
  if (size_ == 0) return true;
  void* start = mmap(nullptr, size_, protection, MAP_SHARED, descriptor, 0);
  if (start == MAP_FAILED) return false;
  memory_.reset(static_cast<std::byte*>(start), [size = size_](std::byte* block) { munmap(block, size); });
  return true;
}

std::string read_limited_file(const std::filesystem::path& file) {
  if (const size_t size = size_of_file(file); size > limits::kFileBytes) {
    fail(ErrorKind::data, "{} holds {}, over the limit of {} per file", file.string(), format_bytes(size),
         format_bytes(limits::kFileBytes));
  }
  return read_file(file);
}

bool is_inside(const std::filesystem::path& path, const std::filesystem::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

}  // namespace holdfast

#include "data/cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "kernels/common/error.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPartial = ".partial";

// Ends the file, which keeps the rows page-aligned.
struct Trailer {
  uint64_t magic = 0x3173'6C65'7869'7068;  // "hpixels1"
  int64_t rows = 0;
  ImageSize size;

  bool operator==(const Trailer&) const = default;
};

[[noreturn]] void fail_to_write(const fs::path& file, int cause) {
  fail(ErrorKind::data, "cannot write in {}: {}", file.parent_path().string(), std::strerror(cause));
}

// Removes what killed runs left, and the sets unused for longest. A run that has one mapped does not notice.
void make_room_beside(const fs::path& file) {
  std::error_code ignored;
  std::vector<std::pair<fs::file_time_type, fs::path>> sets;
  for (fs::directory_iterator entry(file.parent_path(), ignored), end; entry != end; entry.increment(ignored)) {
    const fs::path& path = entry->path();
    if (path.extension() == kPartial) {
      const Descriptor other(open(path.c_str(), O_RDWR | O_CLOEXEC));
      if (flock(other.number(), LOCK_EX | LOCK_NB) == 0) fs::remove(path, ignored);
    } else if (path.extension() == file.extension() && path != file) {
      sets.emplace_back(fs::last_write_time(path, ignored), path);
    }
  }
  std::sort(sets.rbegin(), sets.rend());
  uint64_t bytes = 0;
  int count = 0;
  for (const auto& [used, path] : sets) {
    const uint64_t size = fs::file_size(path, ignored);
    if (count < kCacheSets && size <= kCacheBytes - bytes) {
      bytes += size;
      ++count;
    } else {
      fs::remove(path, ignored);
    }
  }
}

int create_partial(const fs::path& file, std::string& name) {
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  if (error) fail_to_write(file, error.value());
  make_room_beside(file);
  const int descriptor = mkostemps(name.data(), kPartial.size(), O_CLOEXEC);  // readable by its owner alone
  if (descriptor < 0) fail_to_write(file, errno);
  flock(descriptor, LOCK_EX);
  return descriptor;
}

}  // namespace

DecodedRows read_cached(const fs::path& file, ImageSize size) {
  MappedFile mapped;
  try {
    mapped = MappedFile(file);
  } catch (const Error&) {
    return {};
  }
  if (mapped.bytes().size() < sizeof(Trailer)) return {};
  const size_t bytes = mapped.bytes().size() - sizeof(Trailer);
  Trailer found;
  std::memcpy(&found, mapped.memory().get() + bytes, sizeof found);
  if (found != Trailer{.rows = found.rows, .size = size} || static_cast<size_t>(found.rows) > bytes / size.bytes() ||
      DecodedRows::bytes(found.rows, size) != bytes) {
    return {};
  }
  utimensat(AT_FDCWD, file.c_str(), nullptr, 0);  // marks it as used
  return {mapped.memory(), found.rows, size};
}

CacheWriter::Partial::Partial(const fs::path& file)
    : name(fmt::format("{}.XXXXXX{}", file.string(), kPartial)), descriptor(create_partial(file, name)) {}

CacheWriter::Partial::~Partial() { unlink(name.c_str()); }

CacheWriter::CacheWriter(fs::path file, int64_t rows, ImageSize size) : file_(std::move(file)), partial_(file_) {
  const size_t bytes = DecodedRows::bytes(rows, size), total = bytes + sizeof(Trailer);
  std::error_code unknown;
  if (total > fs::space(file_.parent_path(), unknown).available / 10 * 9) fail_to_write(file_, ENOSPC);
  // With the blocks reserved, a disk that fills up later cannot fail a write to the mapping.
  if (const int cause = posix_fallocate(partial_.descriptor.number(), 0, total)) fail_to_write(file_, cause);
  const MappedFile mapped(partial_.descriptor.number(), total);
  const Trailer trailer{.rows = rows, .size = size};
  std::memcpy(mapped.memory().get() + bytes, &trailer, sizeof trailer);
  rows_ = {mapped.memory(), rows, size};
}

void CacheWriter::commit() {
  if (fsync(partial_.descriptor.number()) != 0 || rename(partial_.name.c_str(), file_.c_str()) != 0) {
    fail_to_write(file_, errno);
  }
}

}  // namespace holdfast

#include "data/loader/cache.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <vector>

#include "data/loader/lease.h"
#include "kernels/backend/host/host_memory.h"
#include "kernels/backend/host/threads.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

constexpr MemoryPurpose kPurpose{"the data set", "lower --image-size"};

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

// Removes the sets unused for longest. A run that holds one does not notice.
void make_room_beside(const fs::path& file) {
  std::error_code ignored;
  std::vector<std::pair<fs::file_time_type, fs::path>> sets;
  for (fs::directory_iterator entry(file.parent_path(), ignored), end; entry != end; entry.increment(ignored)) {
    const fs::path& path = entry->path();
    if (path.extension() == file.extension() && path != file) {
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

bool is_on_local_disk(const fs::path& path) {
  constexpr uint32_t kZfs = 0x2FC1'2FC1, kLocal[] = {EXT4_SUPER_MAGIC,
                                                     XFS_SUPER_MAGIC,
                                                     BTRFS_SUPER_MAGIC,
                                                     F2FS_SUPER_MAGIC,
                                                     TMPFS_MAGIC,
                                                     OVERLAYFS_SUPER_MAGIC,
                                                     kZfs};
  struct statfs system {};
  return statfs(path.c_str(), &system) == 0 && std::ranges::count(kLocal, static_cast<uint32_t>(system.f_type)) > 0;
}

Hold safe_hold(const fs::path& file, size_t bytes) {
  if (is_on_local_disk(file.parent_path())) return Hold::mapping;
  return bytes <= available_host_memory() / 4 / usable_cores() ? Hold::copy : Hold::lease;
}

// The mapping's memory, which keeps the lease for as long as it is in use.
std::shared_ptr<std::byte> leased(const MappedFile& mapped, const std::shared_ptr<Lease>& lease) {
  lease->renew_periodically();
  const auto both = std::make_shared<std::pair<std::shared_ptr<Lease>, MappedFile>>(lease, mapped);
  return {both, mapped.memory().get()};
}

struct Contents {
  std::shared_ptr<std::byte> memory;
  size_t bytes = 0;
};

Contents copy_of(const fs::path& file) {
  const size_t bytes = size_of_file(file);
  Contents copy{allocate_host(bytes, kPurpose), bytes};
  std::ifstream stream(file, std::ios::binary);
  return stream.read(reinterpret_cast<char*>(copy.memory.get()), static_cast<std::streamsize>(bytes)) ? copy
                                                                                                      : Contents{};
}

Contents mapping_of(const fs::path& file) {
  const MappedFile mapped(file);
  return {mapped.memory(), mapped.bytes().size()};
}

Contents leased_mapping_of(const fs::path& file) {
  const auto lease = std::make_shared<Lease>(file.parent_path());
  if (link(file.c_str(), lease->file().c_str()) != 0) fail_to_write(file, errno);
  const MappedFile mapped(lease->file());
  return {leased(mapped, lease), mapped.bytes().size()};
}

// None if it cannot be read.
Contents contents_of(const fs::path& file, std::optional<Hold> hold) try {
  const size_t bytes = size_of_file(file);
  if (!hold) hold = safe_hold(file, bytes);
  if (hold == Hold::lease) {
    try {
      return leased_mapping_of(file);
    } catch (const Error&) {  // the folder is full or read-only, or takes no hard links
      hold = bytes <= available_host_memory() / 2 ? Hold::copy : Hold::mapping;
    }
  }
  return hold == Hold::copy ? copy_of(file) : mapping_of(file);
} catch (const Error&) {
  return {};
}

}  // namespace

DecodedRows read_cached(const fs::path& file, ImageSize size, std::optional<Hold> hold) {
  const Contents contents = contents_of(file, hold);
  if (contents.bytes < sizeof(Trailer)) return {};
  const size_t bytes = contents.bytes - sizeof(Trailer);
  Trailer found;
  std::memcpy(&found, contents.memory.get() + bytes, sizeof found);
  if (found != Trailer{.rows = found.rows, .size = size} || static_cast<size_t>(found.rows) > bytes / size.bytes() ||
      DecodedRows::bytes(found.rows, size) != bytes) {
    return {};
  }
  utimensat(AT_FDCWD, file.c_str(), nullptr, 0);  // marks it as used
  return {contents.memory, found.rows, size};
}

CacheWriter::CacheWriter(fs::path file, int64_t rows, ImageSize size, std::optional<Hold> hold)
    : file_(std::move(file)),
      lease_(std::make_shared<Lease>(file_.parent_path())),
      descriptor_(open(lease_->file().c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR)) {
  if (descriptor_.number() < 0) fail_to_write(file_, errno);
  make_room_beside(file_);
  const size_t bytes = DecodedRows::bytes(rows, size), total = bytes + sizeof(Trailer);
  std::error_code unknown;
  if (total > fs::space(file_.parent_path(), unknown).available / 10 * 9) fail_to_write(file_, ENOSPC);

  if (!hold) hold = safe_hold(file_, total);
  std::shared_ptr<std::byte> memory;
  if (hold == Hold::copy) {
    memory = allocate_host(total, kPurpose);
    std::fill(memory.get(), DecodedRows(memory, rows, size).image(0), std::byte{0});  // the records' padding
    unwritten_ = {reinterpret_cast<const char*>(memory.get()), total};
  } else {
    // With the blocks reserved, a disk that fills up later cannot fail a write to the mapping.
    if (const int cause = posix_fallocate(descriptor_.number(), 0, total)) fail_to_write(file_, cause);
    const MappedFile mapped(descriptor_.number(), total);
    memory = hold == Hold::lease ? leased(mapped, lease_) : mapped.memory();
  }
  const Trailer trailer{.rows = rows, .size = size};
  std::memcpy(memory.get() + bytes, &trailer, sizeof trailer);
  rows_ = {memory, rows, size};
}

void CacheWriter::commit() {
  while (!unwritten_.empty()) {
    const ssize_t written = write(descriptor_.number(), unwritten_.data(), unwritten_.size());
    if (written < 0) fail_to_write(file_, errno);
    unwritten_.remove_prefix(written);
  }
  if (fsync(descriptor_.number()) != 0) fail_to_write(file_, errno);
  // The lease keeps a name of its own, where there are hard links. If the cache was deleted meanwhile, it stays so.
  const fs::path own = lease_->file(), second = own.string() + ".new";
  std::error_code ignored;
  fs::rename(link(own.c_str(), second.c_str()) == 0 ? second : own, file_, ignored);
}

}  // namespace holdfast

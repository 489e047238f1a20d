// Decoded images kept on disk, so that a second run starts at once and a set larger than memory can be paged in.
#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "data/dataset.h"
#include "data/readers/files.h"

namespace holdfast {

// Besides the set in use, the cache keeps the most recently used ones up to these limits.
constexpr uint64_t kCacheBytes = 20'000'000'000;
constexpr int kCacheSets = 64;

struct RowRecord {
  uint64_t stamp;  // of the file that the row came from; 0 if it must not be trusted
  ImageId id;
  uint64_t brightest;  // Image::brightest
};

// A record per row, then the pixels, in one block: a cache file, or plain memory.
class DecodedRows {
 public:
  DecodedRows() = default;
  DecodedRows(std::shared_ptr<std::byte> block, int64_t rows, ImageSize size)
      : block_(std::move(block)), rows_(rows), size_(size) {}

  static size_t bytes(int64_t rows, ImageSize size) { return records_bytes(rows) + rows * size.bytes(); }

  std::span<RowRecord> records() const { return {reinterpret_cast<RowRecord*>(block_.get()), size_t(rows_)}; }
  std::byte* image(int64_t row) const { return block_.get() + records_bytes(rows_) + row * size_.bytes(); }
  std::shared_ptr<const std::byte> pixels() const { return {block_, image(0)}; }

 private:
  static size_t records_bytes(int64_t rows) { return (rows * sizeof(RowRecord) + 255) / 256 * 256; }

  std::shared_ptr<std::byte> block_;
  int64_t rows_ = 0;
  ImageSize size_;
};

// How a run holds a set's rows. Over NFS, a mapped file that another host removes or replaces is gone, and touching it
// raises SIGBUS.
enum class Hold {
  mapping,  // on a local disk, where a mapping outlives its file's name
  copy,     // elsewhere: in memory, if a run on every core could afford that
  lease,    // or else mapped from a hard link in a Lease
};

// The rows in `file`, read-only; none if it is missing or not whole. Only tests choose the `hold`.
DecodedRows read_cached(const std::filesystem::path& file, ImageSize size, std::optional<Hold> hold = {});

class Lease;

// Fills a file of its own, which takes the place of `file` only when whole. So readers, other writers and kills need
// no coordination. Throws if the folder cannot be written or lacks the room.
class CacheWriter {
 public:
  CacheWriter(std::filesystem::path file, int64_t rows, ImageSize size, std::optional<Hold> hold = {});

  const DecodedRows& rows() const { return rows_; }
  // Throws if the rows could not be stored, and then they may be lost.
  void commit();

 private:
  std::filesystem::path file_;
  std::shared_ptr<Lease> lease_;
  Descriptor descriptor_;
  std::string_view unwritten_;  // the file's bytes, if they are in memory
  DecodedRows rows_;
};

}  // namespace holdfast

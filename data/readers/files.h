// File access that the readers of data share.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string_view>

#include "kernels/backend/host/files.h"
#include "kernels/base/error.h"

namespace holdfast {

// A file as memory, paged in as it is touched. Copies share one mapping, which outlives the file's name.
class MappedFile {
 public:
  MappedFile() = default;
  explicit MappedFile(const std::filesystem::path& file);  // read-only
  MappedFile(int descriptor, size_t size);                 // writable; the descriptor may be closed afterwards

  const std::shared_ptr<std::byte>& memory() const { return memory_; }
  std::string_view bytes() const { return {reinterpret_cast<const char*>(memory_.get()), size_}; }

 private:
  bool map(int descriptor, int protection);

  std::shared_ptr<std::byte> memory_;
  size_t size_ = 0;
};

// Calls `action`, and puts the file's name before the message of an Error.
template <class Action>
auto naming(const std::filesystem::path& file, Action action) {
  try {
    return action();
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", file.string(), error.what());
  }
}

// Refuses what is not a plain file: opening a pipe would wait for ever.
size_t size_of_file(const std::filesystem::path& file);

// Refuses more rows of an array than limits::kFiles.
int64_t checked_rows(int64_t rows, const std::string& file);

// read_file, for files within limits::kFileBytes.
std::string read_limited_file(const std::filesystem::path& file);

// Whether `path` is `folder` or lies under it. Both are canonical.
bool is_inside(const std::filesystem::path& path, const std::filesystem::path& folder);

}  // namespace holdfast

// Whole-file reading and writing, with errors that name the file.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace holdfast {

// Closes a file descriptor, or does nothing with -1.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number() const { return number_; }

 private:
  int number_;
};

std::string read_file(const std::filesystem::path& path);

// Who may read a file, as far as the umask allows. Files that hold users' images are for their owner alone.
enum class Access : unsigned { anyone = 0666, owner = 0600 };

// Writes beside `path`, syncs and renames, so that a crash or a full disk leaves the previous file whole. The new file
// is no more open to others than that one was.
void replace_file(const std::filesystem::path& path, const std::vector<std::string_view>& pieces,
                  Access access = Access::anyone);
// What replace_file() leaves beside `path` if it is killed. Only for that file's sole writer.
void remove_partial_files(const std::filesystem::path& path);
// So that after a power cut no later change has arrived without this folder's. Not every file system can.
void sync_folder(const std::filesystem::path& folder);

// Where holdfast keeps what it can make again: $HOLDFAST_CACHE, $XDG_CACHE_HOME/holdfast or ~/.cache/holdfast.
// Empty if none of those variables is set.
std::filesystem::path cache_folder();

}  // namespace holdfast

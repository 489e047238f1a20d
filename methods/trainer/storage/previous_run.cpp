#include "methods/trainer/storage/previous_run.h"

#include <fcntl.h>

#include <cstdio>
#include <cstring>

#include "kernels/base/error.h"
#include "methods/trainer/storage/run_files.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

fs::path copy_named(const fs::path& run, const std::string& checksum) {
  return run / fmt::format("{}.{}.partial", kPreviousFolderName, checksum);
}

// Whatever else the user kept in it goes to previous/.
void discard(const fs::path& folder, const fs::path& previous) {
  fs::remove(folder / kCheckpointFileName);  // first, so that what is left never passes for a whole copy
  for (const fs::path& name : files_of_run(folder)) fs::remove(folder / name);
  for (const char* name : kMainFiles) remove_partial_files(folder / name);
  std::error_code ignored;
  for (const char* inner : kInnerFolders) fs::remove(folder / inner, ignored);
  for (const fs::path& other : std::vector<fs::path>(fs::directory_iterator(folder), {})) {
    fs::rename(other, previous / other.filename(), ignored);
  }
  fs::remove(folder, ignored);
}

void put_in_place(const fs::path& copy, const fs::path& previous) {
  if (renameat2(AT_FDCWD, copy.c_str(), AT_FDCWD, previous.c_str(), RENAME_EXCHANGE) == 0) return;
  if (errno == EINVAL || errno == ENOSYS) {  // as on NFS, which leaves a moment with no previous/
    if (fs::exists(previous)) fs::rename(previous, copy_named(previous.parent_path(), "old"));
  } else if (errno != ENOENT) {
    fail(ErrorKind::data, "cannot replace {}: {}", previous.string(), std::strerror(errno));
  }
  fs::rename(copy, previous);
}

std::vector<fs::path> copies_in(const fs::path& run) {
  std::vector<fs::path> copies(fs::directory_iterator(run), {});
  std::erase_if(copies, [](const fs::path& path) {
    return path.extension() != ".partial" || path.stem().stem() != kPreviousFolderName;
  });
  return copies;
}

}  // namespace

void begin_replacing_previous(const fs::path& run) {
  if (const fs::path previous = run / kPreviousFolderName; fs::exists(previous) && !fs::is_directory(previous)) {
    fail(ErrorKind::usage, "{} is not a folder, and the run as it was must go there; move it, or give --out",
         previous.string());
  }
  const fs::path copy = copy_named(run, checksum_in(run));
  for (const fs::path& name : files_of_run(run)) write_run_file(copy, name, read_file(run / name));
  sync_folder(run);
}

void end_replacing_previous(const fs::path& run) {
  const fs::path previous = run / kPreviousFolderName;
  for (const fs::path& copy : copies_in(run)) {
    const std::string checksum = copy.stem().extension().string().substr(1);
    // After an exchange the copy's folder holds the older run, under a name that is not its own.
    if (checksum == checksum_in(run) || checksum != checksum_in(copy)) continue;
    put_in_place(copy, previous);
    sync_folder(run);
  }
  for (const fs::path& left : copies_in(run)) discard(left, previous);
}

}  // namespace holdfast

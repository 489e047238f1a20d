#include "methods/trainer/storage/run_files.h"

#include "kernels/base/error.h"

namespace holdfast {

namespace fs = std::filesystem;

std::vector<fs::path> files_of_run(const fs::path& folder) {
  std::vector<fs::path> names;
  for (const char* inner : kInnerFolders) {
    if (!fs::is_directory(folder / inner)) continue;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder / inner)) {
      if (entry.is_regular_file()) names.push_back(inner / entry.path().filename());
    }
  }
  for (const char* name : kMainFiles) {
    if (fs::exists(folder / name)) names.emplace_back(name);
  }
  return names;
}

Access access_to(const fs::path& name) {
  return name == kCheckpointFileName || name.parent_path() == "analysis" ? Access::owner : Access::anyone;
}

void write_run_file(const fs::path& folder, const fs::path& name, std::string_view bytes) {
  std::error_code failed;
  fs::create_directories((folder / name).parent_path(), failed);
  if (failed) fail(ErrorKind::data, "cannot write {}: {}", (folder / name).string(), failed.message());
  replace_file(folder / name, {bytes}, access_to(name));
}

std::string checksum_in(const fs::path& folder) {
  const fs::path file = folder / kCheckpointFileName;
  return fs::exists(file) ? TensorFile::read_metadata(file)[kChecksumKey] : "";
}

}  // namespace holdfast

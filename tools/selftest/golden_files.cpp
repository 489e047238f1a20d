#include "tools/selftest/golden_files.h"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <map>

#include "kernels/base/error.h"

extern "C" const char holdfast_golden_archive[];  // see golden_archive.cpp.in

namespace holdfast::selftest {
namespace {

std::map<std::filesystem::path, std::string_view> golden_files() {
  std::map<std::filesystem::path, std::string_view> files;
  for (const char* at = holdfast_golden_archive; *at != '\0';) {
    const std::string_view name = at;
    uint32_t size = 0;
    std::memcpy(&size, name.end() + 1, sizeof size);
    at = (files[name] = {name.end() + 1 + sizeof size, size}).end();
  }
  return files;
}

}  // namespace

std::vector<std::string> reference_run_names() {
  std::vector<std::string> names;
  for (const auto& [path, bytes] : golden_files()) {
    if (path.parent_path() == "runs") names.push_back(path.stem());
  }
  return names;
}

void write_golden_files(const std::filesystem::path& folder) {
  for (const auto& [name, bytes] : golden_files()) {
    const std::filesystem::path path = folder / name;
    create_directories(path.parent_path());
    if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush)) {
      fail(ErrorKind::data, "cannot write {}: {}", path.string(), std::strerror(errno));
    }
  }
}

}  // namespace holdfast::selftest

#include "kernels/backend/cuda/shared_library.h"

#include <dlfcn.h>
#include <glob.h>

#include <cstdlib>
#include <sstream>
#include <vector>

#include "kernels/base/error.h"

namespace holdfast::kernels {
namespace {

std::vector<std::string> in_python_packages(const std::string& file) {
  const char* path = std::getenv("PATH");
  std::istringstream folders(fmt::format("{}:~/.local/bin", path != nullptr ? path : ""));
  std::vector<std::string> found;
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (!folder.starts_with('/') && !folder.starts_with('~')) continue;  // never load code from the working folder
    glob_t matches{};
    glob(fmt::format("{}/../lib/python3*/*-packages/nvidia/*/lib/{}", folder, file).c_str(), GLOB_TILDE, nullptr,
         &matches);
    found.insert(found.end(), matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    globfree(&matches);
  }
  return found;
}

}  // namespace

SharedLibrary::SharedLibrary(const std::string& file, const char* setting, const char* built_with) : file_(file) {
  const auto opens = [this](const std::string& path) { return (handle_ = dlopen(path.c_str(), RTLD_LAZY)) != nullptr; };
  if (const char* folder = std::getenv(setting); folder != nullptr && *folder != '\0') {
    if (!opens(fmt::format("{}/{}", folder, file))) fail(ErrorKind::device, "{}: {}", setting, dlerror());
    return;
  }
  if (opens(file) || opens(fmt::format("{}/{}", built_with, file))) return;
  for (const std::string& path : in_python_packages(file)) {
    if (opens(path)) return;
  }
  fail(ErrorKind::device, "{} was not found; set {} to the folder that holds it", file, setting);
}

void* SharedLibrary::address_of(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail(ErrorKind::device, "{} is too old: it lacks {}", file_, name);
  return address;
}

}  // namespace holdfast::kernels

#include "data/datasets/downloads.h"

#include "kernels/backend/host/files.h"
#include "kernels/base/error.h"

namespace holdfast {

std::filesystem::path download_path(std::string_view name) {
  const std::filesystem::path cache = cache_folder();
  if (cache.empty()) fail(ErrorKind::usage, "set HOLDFAST_CACHE to the folder that holds downloads such as {}", name);
  if (name == "split-cifar100") name = "icifar20";  // they read the same files
  return cache / "downloads" / name;
}

std::filesystem::path weights_path(std::string_view name) { return download_path(name) += ".safetensors"; }

}  // namespace holdfast

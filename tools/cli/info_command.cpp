#include "data/codecs/image.h"
#include "engine/core/runtime.h"
#include "kernels/backend/host/files.h"
#include "kernels/base/format.h"
#include "tools/cli/command.h"

namespace holdfast::cli {

Command info_command() {
  const auto run = [](const std::vector<std::string>& /*positionals*/, const Settings& /*settings*/) {
    fmt::print("holdfast {}\ncpu: {}\n{}\nimages: {}; JPEG through {}\ncache: {}\n", HOLDFAST_VERSION,
               open_cpu({.threads = RuntimeOptions::default_threads()})->info().description,
               fmt::join(describe_cuda(), "\n"), fmt::join(readable_formats(), ", "),
               jpeg_library().empty() ? "nothing: build with libjpeg-dev" : jpeg_library(),
               cache_folder().empty() ? "none; set HOLDFAST_CACHE" : cache_folder().string());
    return 0;
  };
  return {.name = "info", .summary = "Show the version, the devices and the libraries found, or why not", .run = run};
}

}  // namespace holdfast::cli

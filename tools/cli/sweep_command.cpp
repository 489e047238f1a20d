#include "kernels/common/error.h"
#include "tools/cli/command.h"

namespace holdfast::cli {

Command sweep_command() {
  return {.name = "sweep", .summary = "Not built yet", .run = [](const auto&, const auto&) -> int {
            fail(ErrorKind::usage, "sweep is not built yet");
          }};
}

}  // namespace holdfast::cli

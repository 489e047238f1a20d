#include "kernels/common/error.h"
#include "tools/cli/command.h"

namespace holdfast::cli {

Command export_command() {
  return {.name = "export", .summary = "Not built yet", .run = [](const auto&, const auto&) -> int {
            fail(ErrorKind::usage, "export is not built yet");
          }};
}

}  // namespace holdfast::cli

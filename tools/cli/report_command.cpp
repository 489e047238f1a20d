#include "kernels/common/error.h"
#include "tools/cli/command.h"

namespace holdfast::cli {

Command report_command() {
  return {.name = "report", .summary = "Not built yet", .run = [](const auto&, const auto&) -> int {
            fail(ErrorKind::usage, "report is not built yet");
          }};
}

}  // namespace holdfast::cli

#include "kernels/base/format.h"
#include "tools/cli/command.h"
#include "tools/cli/console.h"
#include "tools/report/report.h"

namespace holdfast::cli {
namespace {

int run_report(const std::vector<std::string>& places, Settings settings) {
  std::filesystem::path out = settings["out"];
  if (out.empty()) out = std::filesystem::path(places.size() == 1 ? places[0] : "") / "report.html";
  const bool with_images = take_switch(settings, "pictures");
  if (report::write_report(places, out, with_images)) {
    Console().notice(with_images ? "the page holds some of your test images"
                                 : "the page holds none of your images; --pictures adds some, with attention maps");
  } else if (with_images) {
    Console().notice("there are no images to show; only runs trained with --analyze keep some");
  }
  fmt::print("{}\n", printable(out));
  return 0;
}

}  // namespace

Command report_command() {
  return {.name = "report",
          .summary = "Show what runs learnt and forgot, as one HTML page",
          .examples =
              "Examples:\n"
              "  holdfast report runs/a                                  # writes runs/a/report.html\n"
              "  holdfast report runs/sgd-* runs/dare-* --out both.html  # seeds become mean and spread\n"
              "Runs trained with --analyze have more figures.",
          .positionals = {{"RUN", "run folders, or folders that hold some", true}},
          .flags = {{"out", "FILE", "the page to write (default: report.html in the one folder given, or else here)",
                     "Options"},
                    {"pictures", "", "put up to ten test images of each domain in the page, for runs with --analyze",
                     "Options"}},
          .run = run_report};
}

}  // namespace holdfast::cli

#include "data/datasets/benchmarks.h"
#include "kernels/base/error.h"
#include "tools/cli/command.h"
#include "tools/cli/console.h"
#include "tools/get/fetch.h"

namespace holdfast::cli {
namespace {

struct GetOptions {
  std::string mirror;
  OptionList list;

  GetOptions() {
    list.add("mirror", mirror, "a URL under which the files lie by their own names")
        .by_default("their publishers; for weights, $HF_ENDPOINT or huggingface.co");
  }
};

int run_get(const std::vector<std::string>& positionals, const Settings& settings) {
  GetOptions options;
  options.list.apply(settings);
  const get::Download download = get::find_download(positionals[0], options.mirror);
  const std::filesystem::path target = download.path();
  const std::string by_hand =
      manual_downloads(download.name).empty()
          ? ""
          : fmt::format("to fetch by hand into {}: {}", target.string(), manual_downloads(download.name));
  if (download.items.empty()) fail(ErrorKind::data, "{}", by_hand);

  Console console;
  get::fetch(download, [&](const std::string& text) { console.line(text); });
  if (!by_hand.empty()) console.notice(by_hand);
  fmt::print("{}\n", target.string());
  return 0;
}

}  // namespace

Command get_command() {
  std::string footer = "Names:\n";
  for (const get::Download& download : get::catalog())
    footer += fmt::format("  {:18}{}\n", download.name, download.summary);
  return {.name = "get",
          .summary = "Fetch a benchmark's data or pretrained weights to where presets look, and print the path",
          .examples = footer + "\nExample:\n  holdfast get icifar20 && holdfast train --preset icifar20 --out runs/a",
          .positionals = {{"NAME", "one of the names below"}},
          .flags = flags_of(GetOptions().list),
          .run = run_get};
}

}  // namespace holdfast::cli

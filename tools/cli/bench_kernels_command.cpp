// `bench losses` and `bench kernels`, and `bench compare`, which reads back the JSON of any benchmark.
#include "bench/kernels/suite.h"
#include "kernels/backend/host/files.h"
#include "kernels/base/error.h"
#include "methods/trainer/storage/json.h"
#include "tools/cli/command.h"
#include "tools/cli/console.h"

namespace holdfast::cli {
namespace {

using bench::Measurement;
using Status = Measurement::Status;

// "supcon  rows 32  dim 128  fp32": what a line of the JSON measured, apart from its implementation.
std::string case_of(const Json& line) {
  std::string text = line.at("kernel");
  for (const auto& axis : line.at("axes").items()) text += fmt::format("  {} {}", axis.key(), axis.value().dump());
  return text + "  " + line.at("dtype").get<std::string>();
}

Json to_json(const bench::SuiteSetting& setting, const bench::SuiteOptions& options) {
  Json report{{"device", setting.device}, {"threads", setting.threads}, {"cache", options.cold ? "cold" : "warm"}};
  if (setting.ceilings) {
    report["ceilings"]["gb_per_s"] = setting.ceilings->bytes_per_second / 1e9;
    for (const auto& [dtype, flops] : setting.ceilings->flops) {
      report["ceilings"]["gflop_per_s"][name_of(dtype)] = flops / 1e9;
    }
  }
  return report;
}

Json to_json(const Measurement& made, const std::optional<bench::Ceilings>& ceilings) {
  constexpr const char* kStatusNames[] = {"timed", "launched", "wrong", "refused"};
  Json line{{"kernel", made.kernel}};
  for (const auto& [axis, value] : made.coordinates) {
    line["axes"][axis] = value == std::floor(value) ? Json(static_cast<int64_t>(value)) : Json(value);
  }
  line["dtype"] = name_of(made.dtype);
  line["impl"] = made.implementation;
  line["status"] = kStatusNames[static_cast<int>(made.status)];
  if (!made.reason.empty()) line["reason"] = made.reason;
  if (made.error) line["error"] = *made.error;
  if (made.status != Status::timed) return line;

  const double seconds = made.timing.median_ms / 1e3;
  line["median_ms"] = made.timing.median_ms;
  line["low_ms"] = made.timing.low_ms;
  line["high_ms"] = made.timing.high_ms;
  line["gb_per_s"] = made.bytes / seconds / 1e9;
  if (ceilings) line["share_of_bandwidth"] = made.bytes / seconds / ceilings->bytes_per_second;
  if (made.flops > 0) line["gflop_per_s"] = made.flops / seconds / 1e9;
  if (made.flops > 0 && ceilings) line["share_of_arithmetic"] = made.flops / seconds / ceilings->flops.at(made.dtype);
  line["extra_bytes"] = made.extra_bytes;
  return line;
}

constexpr const char* kColumns = "  {:10}{:>11}{:>23}{:>9}{:>8}{:>10}{:>8}{:>10}{:>9}\n";

void print_heading(const bench::SuiteSetting& setting, const bench::SuiteOptions& options) {
  fmt::print("{}\n", setting.device);
  if (options.once) return;
  fmt::print("{} cache, {}\n", options.cold ? "cold" : "warm",
             options.check ? "checked against float64" : "not checked");
  if (setting.ceilings) {
    fmt::print("ceilings: copy {:.1f} GB/s", setting.ceilings->bytes_per_second / 1e9);
    for (const auto& [dtype, flops] : setting.ceilings->flops)
      fmt::print(", {} {:.0f} GFLOP/s", name_of(dtype), flops / 1e9);
    fmt::print("\n");
  }
  fmt::print("\n");
  fmt::print(kColumns, "impl", "median ms", "10th to 90th", "GB/s", "of copy", "GFLOP/s", "of peak", "extra MB",
             "error");
}

void print_line(const Json& line) {
  const std::string implementation = line["impl"], status = line["status"];
  if (status != "timed") {
    return fmt::print("  {:10}{}{}\n", implementation, status,
                      line.contains("reason") ? ": " + line["reason"].get<std::string>() : "");
  }
  const auto cell = [&](const char* key, const char* format, double scale = 1) {
    return line.contains(key) ? fmt::format(fmt::runtime(format), scale * line[key].get<double>()) : "-";
  };
  fmt::print(kColumns, implementation, cell("median_ms", "{:.4f}"),
             cell("low_ms", "{:.4f} to ") + cell("high_ms", "{:.4f}"), cell("gb_per_s", "{:.1f}"),
             cell("share_of_bandwidth", "{:.0f}%", 100), cell("gflop_per_s", "{:.1f}"),
             cell("share_of_arithmetic", "{:.0f}%", 100), cell("extra_bytes", "{:.1f}", 1e-6), cell("error", "{:.0e}"));
}

int run_kernels(bench::KernelSet set, Settings settings) {
  const bool as_json = take_switch(settings, "json");
  bench::SuiteOptions options(set);
  options.once = take_switch(settings, "once");
  options.list.apply(settings);

  Json report, lines = Json::array();
  std::optional<bench::Ceilings> ceilings;
  std::map<Status, size_t> counts;
  const auto begin = [&](const bench::SuiteSetting& setting) {
    ceilings = setting.ceilings;
    report = to_json(setting, options);
    if (!as_json) print_heading(setting, options);
  };
  bench::run_suite(options, begin, [&](const Measurement& made) {
    const Json line = to_json(made, ceilings);
    if (!as_json) {
      if (lines.empty() || case_of(lines.back()) != case_of(line)) fmt::print("{}\n", case_of(line));
      print_line(line);
      std::fflush(stdout);
    }
    lines.push_back(line);
    ++counts[made.status];
  });
  report["results"] = lines;
  if (as_json) fmt::print("{}\n", to_text(report));
  if (counts[Status::wrong] > 0) fail(ErrorKind::data, "{} of the results differ from float64", counts[Status::wrong]);
  if (counts[Status::refused] == lines.size()) fail(ErrorKind::usage, "{}", lines[0]["reason"].get<std::string>());
  return 0;
}

Command suite_command(bench::KernelSet set, std::string name, std::string summary, std::string examples) {
  std::vector<Flag> flags = flags_of(bench::SuiteOptions(set).list);
  flags.push_back({"once", "", "launch each a single time, with no check or timing, for a profiler", "Options"});
  flags.push_back(kJsonFlag);
  return {std::move(name),
          std::move(summary),
          std::move(examples),
          {},
          flags,
          [set](const std::vector<std::string>&, Settings settings) { return run_kernels(set, std::move(settings)); }};
}

struct SavedReport {
  std::string setting;
  std::vector<std::pair<std::string, bench::Timing>> lines;

  explicit SavedReport(const std::string& path) try {
    const Json report = Json::parse(read_file(path));
    const bool of_steps = report.contains("stages");
    setting =
        fmt::format("{}, {}", report.at("device").get<std::string>(),
                    of_steps ? report.at("what").get<std::string>() : report.at("cache").get<std::string>() + " cache");
    for (const Json& line : report.at(of_steps ? "stages" : "results")) {
      if (!line.contains("median_ms")) continue;
      lines.emplace_back(
          of_steps ? line.at("stage").get<std::string>() : case_of(line) + "  " + line.at("impl").get<std::string>(),
          bench::Timing{line.at("median_ms"), line.at("low_ms"), line.at("high_ms")});
    }
  } catch (const Json::exception&) {
    fail(ErrorKind::data, "{} is not what holdfast bench writes with --json", path);
  }

  const bench::Timing* find(const std::string& name) const {
    const auto found = std::find_if(lines.begin(), lines.end(), [&](const auto& line) { return line.first == name; });
    return found == lines.end() ? nullptr : &found->second;
  }
};

int run_compare(const std::vector<std::string>& paths, Settings settings) {
  const bool as_json = take_switch(settings, "json");
  const SavedReport before(paths[0]), after(paths[1]);
  Json lines = Json::array(), unmatched = Json::array();
  for (const auto& [name, old] : before.lines) {
    const bench::Timing* now = after.find(name);
    if (now == nullptr) {
      unmatched.push_back(name);
      continue;
    }
    lines.push_back({{"what", name},
                     {"before_ms", old.median_ms},
                     {"after_ms", now->median_ms},
                     {"speed_up", old.median_ms / now->median_ms},
                     {"verdict", now->high_ms < old.low_ms   ? "faster"
                                 : now->low_ms > old.high_ms ? "slower"
                                                             : "within noise"}});
  }
  for (const auto& [name, timing] : after.lines) {
    if (before.find(name) == nullptr) unmatched.push_back(name);
  }
  if (lines.empty()) fail(ErrorKind::data, "{} and {} have no timing in common", paths[0], paths[1]);
  if (as_json) {
    fmt::print(
        "{}\n",
        to_text({{"before", before.setting}, {"after", after.setting}, {"results", lines}, {"unmatched", unmatched}}));
    return 0;
  }
  fmt::print("before: {}\nafter:  {}\n\n{:>11}{:>11}{:>10}\n", printable(before.setting), printable(after.setting),
             "before ms", "after ms", "speed-up");
  for (const Json& line : lines) {
    fmt::print("{:11.4f}{:11.4f}{:9.2f}x  {:14}{}\n", line["before_ms"].get<double>(), line["after_ms"].get<double>(),
               line["speed_up"].get<double>(), line["verdict"].get<std::string>(), printable(line["what"]));
  }
  for (const Json& name : unmatched) fmt::print("{:34}{:14}{}\n", "", "in one file", printable(name));
  return 0;
}

}  // namespace

Command bench_losses_command() {
  return suite_command(bench::KernelSet::losses, "bench losses", "Check and time the fused losses with their gradients",
                       "Examples:\n"
                       "  holdfast bench losses --rows 32,1024 --dim 128 --dtype bf16 --impl small,tiled\n"
                       "  holdfast bench losses --kernel logit-mse --candidate examples/candidate.cpp");
}

Command bench_kernels_command() {
  return suite_command(bench::KernelSet::all, "bench kernels", "Check and time any kernel, the losses included",
                       "Examples:\n"
                       "  holdfast bench kernels --cache cold --json > before.json\n"
                       "  holdfast bench kernels --kernel convolution --channels 64,128 --size 16 --once");
}

Command bench_compare_command() {
  return {.name = "bench compare",
          .summary = "Compare two results that a benchmark wrote with --json",
          .examples = "Examples:\n  holdfast bench compare before.json after.json",
          .positionals = {{"before", "the first file"}, {"after", "the second"}},
          .flags = {kJsonFlag},
          .run = run_compare};
}

}  // namespace holdfast::cli

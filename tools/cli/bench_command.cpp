#include <fmt/format.h>

#include "bench/step.h"
#include "kernels/common/error.h"
#include "methods/training/json.h"
#include "tools/cli/command.h"

namespace holdfast::cli {
namespace {

Json to_json(const bench::StepReport& report) {
  Json stages = Json::array();
  for (const auto& [stage, images, steps, timing, profile] : report.stages) {
    stages.push_back({{"stage", stage},
                      {"images", images},
                      {"steps", steps},
                      {"median_ms", timing.median_ms},
                      {"low_ms", timing.low_ms},
                      {"high_ms", timing.high_ms}});
    for (const auto& [kernel, time] : profile) {
      stages.back()["profile"][kernel] = {{"launches", time.launches}, {"ms", 1000 * time.seconds}};
    }
  }
  return {{"what", report.what},
          {"device", report.device},
          {"precision", report.precision},
          {"threads", report.threads},
          {"peak_memory_bytes", report.peak_memory_bytes},
          {"stages", stages}};
}

void print_profile(const bench::StageTiming& stage) {
  std::vector<std::pair<std::string, KernelTime>> kernels(stage.profile.begin(), stage.profile.end());
  std::sort(kernels.begin(), kernels.end(),
            [](const auto& a, const auto& b) { return a.second.seconds > b.second.seconds; });
  fmt::print("\n{}, op by op\n{:>10} {:>6}  op\n", stage.stage, "ms", "count");
  for (const auto& [name, time] : kernels) fmt::print("{:10.3f} {:6}  {}\n", 1000 * time.seconds, time.launches, name);
}

void print_table(const bench::StepReport& report) {
  fmt::print("{}\n{}\n\n{:12} {:>10} {:>21} {:>10}\n", report.what, report.device, "stage", "median ms", "10th to 90th",
             "images/s");
  for (const auto& [stage, images, steps, timing, profile] : report.stages) {
    fmt::print("{:12} {:10.3f} {:>21} {:10.0f}\n", stage, timing.median_ms,
               fmt::format("{:.3f} to {:.3f}", timing.low_ms, timing.high_ms), 1000 * images / timing.median_ms);
  }
  fmt::print("\npeak memory {}\n", format_bytes(report.peak_memory_bytes));
  for (const bench::StageTiming& stage : report.stages) {
    if (!stage.profile.empty()) print_profile(stage);
  }
}

int run_bench_step(const std::vector<std::string>& /*positionals*/, Settings settings) {
  const bool as_json = take_switch(settings, "json");
  const bench::StepReport report = bench::time_steps(settings);
  as_json ? fmt::print("{}\n", to_text(to_json(report))) : print_table(report);
  return 0;
}

}  // namespace

Command bench_step_command() {
  bench::StepOptions own;
  std::vector<Flag> flags = learner_flags([&](OptionList& list) { own.declare(list); });
  flags.push_back(kJsonFlag);
  return {.name = "bench step",
          .summary = "Time a method's training steps and evaluation on random pictures",
          .examples =
              "Examples:\n"
              "  holdfast bench step --variant published               # DARE's three passes at 32x32\n"
              "  holdfast bench step --method clue --stem imagenet --image-size 224 --batch-size 64 --profile on",
          .flags = flags,
          .run = run_bench_step};
}

}  // namespace holdfast::cli

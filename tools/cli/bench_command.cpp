#include "bench/step.h"
#include "kernels/base/error.h"
#include "methods/trainer/storage/json.h"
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

Json to_json(const StepCounts& counts) {
  return {{"launches", counts.launches}, {"longest_chain", counts.longest_chain}, {"bytes", counts.bytes}};
}

// The counts at the top are those of the stage with the most launches.
Json to_json(const bench::StepPlan& plan) {
  Json json =
      to_json(std::ranges::max(plan.stages, {}, [](const auto& stage) { return stage.counts.launches; }).counts);
  json.update({{"what", plan.what}, {"precision", plan.precision}});
  for (const auto& [stage, counts] : plan.stages) {
    json["stages"].emplace_back(Json{{"stage", stage}}).update(to_json(counts));
  }
  return json;
}

void print_table(const bench::StepPlan& plan) {
  fmt::print("{}\nplanned for an H100 in {}; nothing was run\n\n{:12} {:>9} {:>14} {:>10}\n", plan.what, plan.precision,
             "stage", "launches", "longest chain", "bytes");
  for (const auto& [stage, counts] : plan.stages) {
    fmt::print("{:12} {:9} {:14} {:>10}\n", stage, counts.launches, counts.longest_chain, format_bytes(counts.bytes));
  }
}

int run_bench_step(const std::vector<std::string>& /*positionals*/, Settings settings) {
  const bool as_json = take_switch(settings, "json");
  const auto print = [&](const auto& report) {
    as_json ? fmt::print("{}\n", to_text(to_json(report))) : print_table(report);
  };
  take_switch(settings, "plan") ? print(bench::plan_steps(settings)) : print(bench::time_steps(settings));
  return 0;
}

}  // namespace

Command bench_step_command() {
  bench::StepOptions own;
  std::vector<Flag> flags = learner_flags([&](OptionList& list) { own.declare(list); });
  flags.push_back({"plan", "", "run nothing: count the launches and bytes of each step on an H100", "Options"});
  flags.push_back(kJsonFlag);
  return {.name = "bench step",
          .summary = "Time a method's training steps and evaluation on random images",
          .examples =
              "Examples:\n"
              "  holdfast bench step --variant published               # DARE's three passes at 32x32\n"
              "  holdfast bench step --variant published --plan        # its launches on a GPU, with no GPU\n"
              "  holdfast bench step --method clue --stem imagenet --image-size 224 --batch-size 64 --profile on",
          .flags = flags,
          .run = run_bench_step};
}

}  // namespace holdfast::cli

#include "tools/sweep/estimate.h"

#include "kernels/base/error.h"
#include "methods/trainer/trainer.h"

namespace holdfast::sweep {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

double time_run(Settings settings) {
  settings["lr"] = "1e-6";  // so that it does not diverge
  const Clock::time_point start = Clock::now();
  const auto trainer = Trainer::start(settings, {load_dataset});
  const auto advance_while = [&](const auto& goes_on) {
    while (!trainer->results().is_finished() && goes_on()) trainer->advance();
    trainer->learner().finish_steps();
  };
  int first_steps = 2;  // they plan and tune
  advance_while([&] { return first_steps-- > 0; });

  const Clock::time_point warm = Clock::now();
  const double done_when_warm = trainer->progress().done;
  advance_while([&] { return seconds_since(warm) < 0.1; });
  const double done = trainer->progress().done;
  if (trainer->results().is_finished()) return seconds_since(start);
  return seconds_since(start) + seconds_since(warm) * (1 - done) / (done - done_when_warm);
}

// The options that bear on its time.
Settings kind_of(Settings settings) {
  const RunOptions run(settings);
  std::erase_if(settings, [&](const auto& setting) {
    const std::string& name = setting.first;
    return name == "seed" ||
           (run.learner.options.at(name).kind == "NUMBER" && name != "validation" && name != "test-fraction");
  });
  return settings;
}

}  // namespace

Estimate Estimate::of(const Plan& plan, const WorkerPool& pool, const std::function<void(double)>& progress) {
  Estimate estimate;
  std::map<Settings, double> by_kind;
  const auto count = static_cast<double>(plan.to_do(Stage::trials).size() + plan.to_do(Stage::finals).size());
  for (const Stage stage : {Stage::trials, Stage::finals}) {
    std::vector<double> free_at(pool.devices.size(), estimate.total);
    for (const Entry* entry : plan.to_do(stage)) {
      progress(static_cast<double>(estimate.seconds.size()) / count);
      Settings settings = entry->job ? entry->job->settings : plan.rows()[entry->row].candidates[0].settings;
      settings["device"] = pool.devices[0];
      try {
        const Settings kind = kind_of(settings);
        if (!by_kind.contains(kind)) by_kind.emplace(kind, time_run(settings));
        *std::min_element(free_at.begin(), free_at.end()) += estimate.seconds[entry->number] = by_kind.at(kind);
      } catch (const Error& error) {
        estimate.failures.push_back(fmt::format("{} would fail: {}", plan.describe(*entry), error.what()));
      }
    }
    estimate.total = *std::max_element(free_at.begin(), free_at.end());
  }
  return estimate;
}

}  // namespace holdfast::sweep

#include "tools/sweep/estimate.h"

#include "tools/sweep/run_options.h"

namespace holdfast::sweep {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

double time_run(const Settings& settings) {
  const Clock::time_point start = Clock::now();
  const auto course = Course::start(settings, {load_dataset});
  const auto advance_while = [&](const auto& goes_on) {
    while (!course->results().is_finished() && goes_on()) course->advance();
    course->learner().finish_steps();
  };
  int first_steps = 2;  // they plan and tune
  advance_while([&] { return first_steps-- > 0; });

  const Clock::time_point warm = Clock::now();
  const double done_when_warm = course->progress().done;
  advance_while([&] { return seconds_since(warm) < 0.1; });
  const double done = course->progress().done;
  if (course->results().is_finished()) return seconds_since(start);
  return seconds_since(start) + seconds_since(warm) * (1 - done) / (done - done_when_warm);
}

}  // namespace

double Estimator::seconds_of(Settings settings) {
  settings["device"] = device_;
  const RunOptions run(settings);
  Settings kind = settings;
  std::erase_if(kind, [&](const auto& setting) {
    const std::string& name = setting.first;
    return name == "seed" ||
           (run.learner.options.at(name).kind == "NUMBER" && name != "validation" && name != "test-fraction");
  });
  if (const auto known = known_.find(kind); known != known_.end()) return known->second;
  settings["lr"] = "1e-6";  // so that it does not diverge
  return known_[kind] = time_run(settings);
}

double seconds_in_all(std::span<const double> runs, const Crew& crew) {
  std::vector<double> free_at(crew.devices.size());
  for (const double seconds : runs) *std::min_element(free_at.begin(), free_at.end()) += seconds;
  return *std::max_element(free_at.begin(), free_at.end());
}

}  // namespace holdfast::sweep

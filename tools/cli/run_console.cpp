#include "tools/cli/run_console.h"

#include <atomic>
#include <cmath>
#include <csignal>
#include <mutex>

#include "engine/io/process.h"
#include "kernels/base/format.h"
#include "tools/cli/results_table.h"
#include "tools/get/fetch.h"

namespace holdfast::cli {
namespace {

std::atomic<int> signal_caught = 0;
std::atomic<int64_t> first_caught_at = 0;

// Schedulers and wrappers repeat a signal within moments. Only a person who presses Ctrl-C again means "at once".
void note_signal(int signal) {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const int64_t milliseconds = int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
  if (int64_t first = 0; first_caught_at.compare_exchange_strong(first, milliseconds)) {
    signal_caught = signal;
  } else if (signal == SIGINT && milliseconds - first >= 1000) {
    std::signal(SIGINT, SIG_DFL);
    std::raise(SIGINT);
  }
}

}  // namespace

void catch_stop_signals() {
  static std::once_flag once;
  std::call_once(once, [] {
    struct sigaction action {};
    action.sa_handler = note_signal;
    action.sa_flags = SA_RESTART;
    for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  });
}

int stop_signal() { return signal_caught; }

Run::Environment RunConsole::environment() {
  const auto report_task = [this](const Results& results) {
    const double accuracy = results.metrics().last_accuracy;
    console_.line(fmt::format(
        "learnt {}{}", results.task_name(results.tasks_learnt() - 1),
        std::isnan(accuracy) ? "" : fmt::format(": {:.1f}% on the {}s so far", 100 * accuracy, results.noun())));
  };
  return {load_dataset,
          {.loading = console_.load_observer(),
           .notice = [this](const std::string& text) { console_.notice(text); },
           .plan =
               [this](const std::string& text) {
                 console_.line(text);
                 catch_stop_signals();  // until here there was nothing to save
               },
           .progress =
               [this](const Progress& progress) {
                 show(progress);
                 return stop_signal() == 0;
               },
           .task_done = report_task},
          get::weights_fetcher([this](const std::string& text) { console_.line(text); })};
}

void RunConsole::show(const Progress& progress) {
  // The first steps plan and tune, so the clock starts after them.
  if (++steps_ <= 3) {
    start_ = Console::Clock::now();
    at_start_ = progress;
    return;
  }
  const double seconds = std::chrono::duration<double>(Console::Clock::now() - start_).count();
  const double left = seconds * std::max(0.0, 1 - progress.done) / (progress.done - at_start_.done);
  if (!estimated_ && seconds >= 2) {
    estimated_ = true;
    console_.line(fmt::format("time:    about {}", format_duration(seconds + left)));
  }
  if (!console_.progress_is_due()) return;
  console_.show_progress(
      progress.done,
      fmt::format("{} ({}/{}), epoch {}/{}, {}, {:.0f} images/s, {} left", progress.task, progress.task_index + 1,
                  progress.task_count, progress.epoch_index + 1, progress.epoch_count, progress.stage,
                  static_cast<double>(progress.images - at_start_.images) / seconds, format_duration(left)));
}

int RunConsole::run_to_end(Run& run, const std::string& folder) {
  const Position& position = run.trainer().learner().position();
  const int64_t steps_before = position.steps;
  run.complete();
  const Results& results = run.results();
  if (results.tasks_learnt() > 0) {
    print_results(run.trainer().scenario().history(),
                  results.is_finished() ? run.trainer().scores_before() : std::span<const Score>());
  }
  std::fflush(stdout);
  if (results.is_finished()) {
    const std::chrono::duration<double> taken = Console::Clock::now() - created_;
    console_.line(fmt::format("saved in {} after {} and {}", folder, counted(position.steps - steps_before, "step"),
                              format_duration(taken.count())));
    return 0;
  }
  console_.line(
      fmt::format("stopped and saved at step {}; go on with: holdfast resume {}", position.steps, shell_word(folder)));
  return 128 + stop_signal();
}

}  // namespace holdfast::cli

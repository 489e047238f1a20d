#include <fmt/format.h>

#include <csignal>
#include <utility>

#include "methods/training/train.h"
#include "tools/cli/command.h"
#include "tools/cli/config_file.h"
#include "tools/cli/console.h"
#include "tools/cli/results_table.h"

namespace holdfast::cli {
namespace {

volatile std::sig_atomic_t stop_signal = 0;

// The first signal ends the run after its current step; a second ends it at once.
void stop_gracefully_on_signals() {
  struct sigaction action {};
  action.sa_handler = [](int signal) { stop_signal = signal; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

class ProgressDisplay {
 public:
  explicit ProgressDisplay(Console& console) : console_(console) {}

  void update(const Progress& progress) {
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
        fmt::format("{} ({}/{}), epoch {}/{}, {}, {:.0f} images/s, {} left", progress.domain, progress.domain_index + 1,
                    progress.domain_count, progress.epoch_index + 1, progress.epoch_count, progress.stage,
                    static_cast<double>(progress.pictures - at_start_.pictures) / seconds, format_duration(left)));
  }

 private:
  Console& console_;
  int64_t steps_ = 0;
  Console::Clock::time_point start_;
  Progress at_start_{};
  bool estimated_ = false;
};

std::vector<Flag> train_flags() {
  TrainOptions own;
  return learner_flags([&](OptionList& list) { own.declare(list); });
}

int run_train(const std::vector<std::string>& /*positionals*/, Settings settings) {
  if (const auto config = settings.extract("config")) settings.merge(read_config_file(config.mapped(), train_flags()));

  Console console;
  ProgressDisplay display(console);
  bool training = false;
  const TrainObserver observer{.loading = console.load_observer(),
                               .notice = [&](const std::string& text) { console.notice(text); },
                               .plan =
                                   [&](const std::string& text) {
                                     console.line(text);
                                     if (!std::exchange(training, true)) stop_gracefully_on_signals();
                                   },
                               .progress =
                                   [&](const Progress& progress) {
                                     display.update(progress);
                                     return stop_signal == 0;
                                   },
                               .domain_done =
                                   [&](const Results& results) {
                                     console.line(fmt::format("learnt {}: {:.1f}% on the domains so far",
                                                              results.lessons[results.scores.size() - 1],
                                                              100 * results.metrics().last_accuracy));
                                   }};
  const Results results = train(settings, observer);

  if (!results.scores.empty()) print_results(results);
  std::fflush(stdout);
  const std::string& out = settings.at("out");
  if (results.scores.size() == results.lessons.size()) {
    console.line(fmt::format("saved in {} after {}", out, format_duration(results.seconds)));
    return 0;
  }
  console.line(results.scores.empty() ? "interrupted in the first domain, so there is no model"
                                      : fmt::format("interrupted; {} has the model as it was after {}", out,
                                                    results.lessons[results.scores.size() - 1]));
  return 128 + stop_signal;
}

}  // namespace

Command train_command() {
  std::vector<Flag> flags = train_flags();
  flags.push_back({"config", "FILE.toml", "options as `name = value` lines; flags override them", "Options"});
  std::string methods = "Methods:\n";
  for (const MethodEntry& entry : builtin_methods())
    methods += fmt::format("  {:12}{}\n", entry.names[0], entry.summary);
  return {.name = "train",
          .summary = "Learn a sequence of image domains, and print what was kept of each",
          .examples =
              methods +
              "\nExamples:\n"
              "  holdfast train --data demo --out runs/demo\n"
              "  holdfast train --data cameras/ --out runs/a            # cameras/DOMAIN/{train,test}/CLASS/*.jpg\n"
              "  holdfast train --data cameras/ --domains day,dusk,night --method clue --epochs 10 --out runs/b\n"
              "  holdfast train --preset icifar20 --data cifar-100-binary --method derpp --buffer-size 50 --out runs/c",
          .flags = flags,
          .run = run_train};
}

}  // namespace holdfast::cli

// What train, resume and learn share: progress, signals, and the closing words.
#pragma once

#include "methods/trainer/run.h"
#include "tools/cli/console.h"

namespace holdfast::cli {

// From then on, SIGINT and SIGTERM are only noted, but a SIGINT a second or more after the first ends the program.
void catch_stop_signals();
// The signal, or 0 if there has been none.
int stop_signal();

class RunConsole {
 public:
  // It must outlive the Run that gets these.
  Run::Environment environment();
  // Completes the run, or saves it at a signal. Prints the results, and returns the exit status.
  int run_to_end(Run& run, const std::string& folder);

 private:
  void show(const Progress& progress);

  Console console_;
  int64_t steps_ = 0;
  Console::Clock::time_point created_ = Console::Clock::now(), start_;
  Progress at_start_{};
  bool estimated_ = false;
};

}  // namespace holdfast::cli

// Standard error: notices, errors and progress. Progress is a bar on a terminal, and a plain line now and then
// elsewhere.
#pragma once

#include <chrono>
#include <string>

#include "data/loader/load.h"

namespace holdfast::cli {

// Names come from users' files, so their control characters must not reach a terminal or break a line.
std::string printable(std::string text);
// "42 s", "7 min", "2.5 h".
std::string format_duration(double seconds);

class Console {
 public:
  using Clock = std::chrono::steady_clock;

  Console();
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { clear_bar(); }

  void line(const std::string& text);
  void notice(const std::string& text) { line("note: " + text); }
  // Whether enough time has passed for show_progress() to be worth its text.
  bool progress_is_due() const { return Clock::now() >= next_progress_; }
  void show_progress(double done, const std::string& text);
  LoadObserver load_observer();

 private:
  void clear_bar();
  void postpone_progress();

  bool is_terminal_, bar_shown_ = false;
  Clock::time_point next_progress_;
};

}  // namespace holdfast::cli

#include "tools/cli/console.h"

#include <unistd.h>

#include <algorithm>

#include "kernels/base/format.h"

namespace holdfast::cli {

std::string printable(std::string text) {
  std::replace_if(
      text.begin(), text.end(), [](unsigned char letter) { return letter < 32 || letter == 127; }, '?');
  return text;
}

std::string format_duration(double seconds) {
  if (seconds < 100) return fmt::format("{:.0f} s", seconds);
  return seconds < 6000 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

Console::Console() : is_terminal_(isatty(STDERR_FILENO) != 0) { postpone_progress(); }

void Console::postpone_progress() {
  next_progress_ = Clock::now() + std::chrono::milliseconds(is_terminal_ ? 100 : 15000);
}

void Console::clear_bar() {
  if (bar_shown_) std::fputs("\r\033[K", stderr);
  bar_shown_ = false;
}

void Console::line(const std::string& text) {
  clear_bar();
  fmt::print(stderr, "{}\n", printable(text));
}

void Console::show_progress(double done, const std::string& text) {
  postpone_progress();
  const std::string status = fmt::format("{:3.0f}%  {}", 100 * done, text);
  if (!is_terminal_) return line(status);
  constexpr int kBarWidth = 16;
  const std::string filled(std::clamp(static_cast<int>(done * kBarWidth), 0, kBarWidth), '#');
  // Wrapping is off while it is drawn, or a narrow terminal would fill with old bars.
  fmt::print(stderr, "\r\033[?7l[{:.<{}}] {}\033[K\033[?7h", filled, kBarWidth, printable(status));
  bar_shown_ = true;
}

LoadObserver Console::load_observer() {
  return {[this](const std::string& text) { notice(text); },
          [this](int64_t done, int64_t total) {
            if (!progress_is_due()) return;
            show_progress(static_cast<double>(done) / static_cast<double>(total),
                          fmt::format("reading images, {} of {}", done, total));
          }};
}

}  // namespace holdfast::cli

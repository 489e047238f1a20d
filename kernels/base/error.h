// The one exception that holdfast throws. Only tools/ catches it; the library never prints or exits.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "kernels/base/format.h"

namespace holdfast {

enum class ErrorKind {
  usage,     // an option or argument is wrong
  data,      // a file is missing, damaged or unsuitable
  device,    // the hardware or one of its libraries refused
  memory,    // the job does not fit
  diverged,  // training produced a value that is not finite
  internal,  // a fault in holdfast, or in a method that extends it
};

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

// The message is one line: what was being done, the offending value, and the remedy.
template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...));
}

// "1.5 GB", for messages.
inline std::string format_bytes(double bytes) {
  if (bytes >= 1e9) return fmt::format("{:.1f} GB", bytes / 1e9);
  return fmt::format("{:.1f} MB", bytes / 1e6);
}

}  // namespace holdfast

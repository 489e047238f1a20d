// A file that only grows. A checkpoint records its length, and a run that goes on cuts it back to that.
#pragma once

#include <filesystem>
#include <string>

#include "methods/trainer/learner.h"

namespace holdfast {

class RunLog {
 public:
  // `header` goes before the first text of an empty file.
  RunLog(std::filesystem::path path, uint64_t bytes_to_keep, std::string header, Access access);
  RunLog(const RunLog&) = delete;
  RunLog& operator=(const RunLog&) = delete;
  ~RunLog();

  // Only to memory, until flush().
  void append(std::string_view text) { pending_ += text; }
  void flush();
  // May be called from another thread.
  void sync() const;
  uint64_t bytes_flushed() const { return bytes_; }

 private:
  [[noreturn]] void fail_to_write() const;

  std::filesystem::path path_;
  std::string header_, pending_;
  int file_;
  uint64_t bytes_;
};

// steps.csv.
std::string steps_header(const Method& method);
void append_step(std::string& text, const StepRecord& record);

}  // namespace holdfast

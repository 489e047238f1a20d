#include "methods/trainer/storage/run_log.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <utility>

#include "kernels/base/error.h"

namespace holdfast {

RunLog::RunLog(std::filesystem::path path, uint64_t bytes_to_keep, std::string header, Access access)
    : path_(std::move(path)), header_(std::move(header)) {
  std::error_code absent;
  std::filesystem::create_directories(path_.parent_path(), absent);
  const uint64_t found = std::filesystem::file_size(path_, absent);
  bytes_ = absent || found == 0 ? 0 : bytes_to_keep;  // one that was deleted starts afresh
  if (found < bytes_) {
    fail(ErrorKind::data, "{} is shorter than the run left it; restore it, or delete it to go on without its rows",
         path_.string());
  }
  file_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, static_cast<mode_t>(access));
  if (file_ < 0) fail_to_write();
  if (access == Access::owner) fchmod(file_, static_cast<mode_t>(access));  // it may have been there already
  if (ftruncate(file_, static_cast<off_t>(bytes_)) == 0) return;
  close(file_);
  fail_to_write();
}

RunLog::~RunLog() { close(file_); }

void RunLog::fail_to_write() const {
  fail(ErrorKind::data, "cannot write {}: {}", path_.string(), std::strerror(errno));
}

void RunLog::flush() {
  if (bytes_ == 0 && !pending_.empty()) pending_.insert(0, std::exchange(header_, {}));
  while (!pending_.empty()) {
    const ssize_t written = write(file_, pending_.data(), pending_.size());
    if (written < 0) fail_to_write();
    pending_.erase(0, written);
    bytes_ += written;
  }
}

void RunLog::sync() const {
  if (fsync(file_) != 0) fail_to_write();
}

std::string steps_header(const Method& method) {
  return fmt::format("step,domain,epoch,stage,loss,{}\n", fmt::join(method.terms(), ","));
}

void append_step(std::string& text, const StepRecord& record) {
  const auto end = std::back_inserter(text);
  fmt::format_to(end, "{},{},{},{},{:.9g}", record.step, record.task, record.epoch.number, record.epoch.stage,
                 record.loss);
  for (const std::optional<float>& term : record.terms) {
    term ? fmt::format_to(end, ",{:.7g}", *term) : fmt::format_to(end, ",");
  }
  text += '\n';
}

}  // namespace holdfast

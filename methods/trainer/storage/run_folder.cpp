#include "methods/trainer/storage/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <utility>

#include "engine/io/process.h"
#include "kernels/backend/host/files.h"
#include "kernels/backend/host/threads.h"
#include "kernels/base/error.h"
#include "methods/trainer/storage/previous_run.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_used(const fs::path& folder) {
  fail(ErrorKind::usage, "--out {} already holds a run; go on with `holdfast resume {}`, or choose another folder",
       folder.string(), shell_word(folder));
}

constexpr const char* kUnsavedMark = "run.partial";

bool has_content(const fs::path& file) {
  std::error_code absent;
  return !fs::is_empty(file, absent) && !absent;
}

}  // namespace

bool RunFolder::holds_run(const fs::path& folder) {
  if (std::error_code absent; fs::exists(folder / kUnsavedMark, absent))
    return has_content(folder / kCheckpointFileName);
  // An empty steps.csv is only a lock.
  return std::any_of(kMainFiles.begin(), kMainFiles.end(),
                     [&](const char* name) { return has_content(folder / name); });
}

void RunFolder::require_unused(const fs::path& folder) {
  if (holds_run(folder)) refuse_used(folder);
  fs::path existing = fs::absolute(folder);
  for (std::error_code unreadable; !fs::exists(existing, unreadable);) existing = existing.parent_path();
  if (!fs::is_directory(existing) || access(existing.c_str(), W_OK) != 0) {
    fail(ErrorKind::usage, "--out {}: {} is not a folder that can be written to", folder.string(), existing.string());
  }
}

RunFolder::RunFolder(fs::path folder, Use use) : folder_(std::move(folder)) {
  std::error_code failed;  // opening the lock will say why
  fs::create_directories(folder_, failed);
  // The one file that is never replaced. NFS locks only what is open for writing, which a folder cannot be.
  lock_ = open((folder_ / kStepsFileName).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (lock_ < 0) fail(ErrorKind::data, "cannot write in {}: {}", folder_.string(), std::strerror(errno));
  try {
    if (flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      fail(ErrorKind::data, "another holdfast is writing {}; wait for it to end, or stop it", folder_.string());
    }
    const bool has_run = holds_run(folder_);
    if (has_run && use == Use::create) refuse_used(folder_);
    for (const char* name : kMainFiles) remove_partial_files(folder_ / name);
    if (has_run) {
      fs::remove(folder_ / kUnsavedMark);
      end_replacing_previous(folder_);
    } else {
      mark_unsaved();
      for (const char* name : {kResultsFileName, kModelFileName}) fs::remove(folder_ / name);
    }
  } catch (...) {
    close(lock_);
    throw;
  }
}

void RunFolder::mark_unsaved() {
  const int mark = open((folder_ / kUnsavedMark).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (mark < 0) fail(ErrorKind::data, "cannot write in {}: {}", folder_.string(), std::strerror(errno));
  close(mark);
  sync_folder(folder_);
}

RunFolder::~RunFolder() {
  try {
    finish_saving();
    if (!save_failed_) flush_logs();  // the rows that led up to an error are the ones that people look for
  } catch (const std::exception&) {   // whoever wanted to know has called finish_saving()
  }
  try {
    end_replacing_previous(folder_);
  } catch (const std::exception&) {  // the next writer tries again
  }
  close(lock_);
}

void RunFolder::clear() {
  if (saving_.valid()) std::exchange(saving_, {}).wait();
  try {
    mark_unsaved();
  } catch (const Error&) {  // the disk may be full, and then removing matters most
  }
  std::error_code ignored;
  for (auto name = kMainFiles.rbegin(); name != kMainFiles.rend(); ++name) fs::remove(folder_ / *name, ignored);
  for (const auto& [name, log] : logs_) fs::remove(folder_ / name, ignored);
  logs_.clear();
  fs::remove(folder_ / kUnsavedMark, ignored);
}

void RunFolder::copy_logs_from(const fs::path& other) {
  for (const fs::path& name : files_of_run(other)) {
    if (name != kStepsFileName && !name.has_parent_path()) continue;
    RunLog copy(folder_ / name, 0, {}, access_to(name));  // in place, since one carries the lock
    copy.append(read_file(other / name));
    copy.flush();
    copy.sync();
  }
}

RunLog& RunFolder::log(const std::string& name, const std::string& header) {
  finish_saving();
  return logs_.try_emplace(name, folder_ / name, log_bytes_[name], header, access_to(name)).first->second;
}

void RunFolder::finish_saving() {
  if (!saving_.valid()) return;
  save_failed_ = true;  // unless the next line returns
  last_write_time_ = saving_.get();
  save_failed_ = false;
}

void RunFolder::flush_logs() {
  if (saving_.valid() && saving_.wait_for(Seconds(0)) != std::future_status::ready) return;
  finish_saving();
  for (auto& [name, log] : logs_) {
    log.flush();
    log_bytes_[name] = log.bytes_flushed();
  }
}

void RunFolder::save(std::optional<Checkpoint> checkpoint, std::optional<TensorFile> model) {
  finish_saving();
  flush_logs();
  if (checkpoint) checkpoint->log_bytes = log_bytes_;
  auto write = [this, state = std::move(checkpoint), weights = std::move(model),
                files = std::exchange(files_, {})]() mutable {
    const auto start = std::chrono::steady_clock::now();
    for (const auto& [name, log] : logs_) log.sync();
    if (weights) std::exchange(weights, {})->write(folder_ / kModelFileName);
    for (const auto& [name, bytes] : files) write_run_file(folder_, name, bytes);
    if (state) std::move(*std::exchange(state, {})).write(folder_);
    fs::remove(folder_ / kUnsavedMark);
    return Seconds(std::chrono::steady_clock::now() - start);
  };
  const Unbound unbound;
  saving_ = std::async(std::launch::async, std::move(write));
}

}  // namespace holdfast

// The files of a run, and the sole right to write them; docs/formats.md defines them.
//
// A save syncs the logs, replaces the other files, and replaces the checkpoint last. So whenever the process dies,
// the checkpoint is whole and every other file is at least as far on. Until its first save, a folder carries a mark
// that says its files are no run yet, so that the command that was making it can simply be given again.
#pragma once

#include <chrono>
#include <future>

#include "methods/trainer/storage/run_files.h"
#include "methods/trainer/storage/run_log.h"

namespace holdfast {

class RunFolder {
 public:
  using Seconds = std::chrono::duration<double>;
  enum class Use { create, resume };

  static bool holds_run(const std::filesystem::path& folder);
  // Throws if the folder holds a run or cannot be one. It touches nothing, so it can come before the data is loaded.
  static void require_unused(const std::filesystem::path& folder);

  // Throws if another writer has it.
  RunFolder(std::filesystem::path folder, Use use);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  const std::filesystem::path& path() const { return folder_; }
  // Before any log is opened: how much of each to keep.
  void go_on_from(const Checkpoint& checkpoint) { log_bytes_ = checkpoint.log_bytes; }
  // Before any log is opened: starts this run's logs with those of another.
  void copy_logs_from(const std::filesystem::path& other);
  // Removes the four main files and the open logs.
  void clear();

  // Names are relative to the folder. Besides the four files, a run keeps to analysis/ and tensorboard/.
  RunLog& log(const std::string& name, const std::string& header = {});
  void replace_at_next_save(const std::string& name, std::string bytes) { files_[name] = std::move(bytes); }

  // Starts writing, on another thread. The next of these three calls throws if that failed.
  void save(std::optional<Checkpoint> checkpoint, std::optional<TensorFile> model);
  void finish_saving();
  // Unless a save is under way.
  void flush_logs();
  Seconds last_write_time() const { return last_write_time_; }

 private:
  void mark_unsaved();

  std::filesystem::path folder_;
  int lock_ = -1;
  std::map<std::string, uint64_t> log_bytes_;
  std::map<std::string, RunLog> logs_;
  std::map<std::string, std::string> files_;
  std::future<Seconds> saving_;
  Seconds last_write_time_{};
  bool save_failed_ = false;
};

}  // namespace holdfast

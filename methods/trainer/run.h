// A Trainer that keeps itself in a run folder: a checkpoint at the start, on a timer and after each task, and after
// each task the model and the results too.
#pragma once

#include "methods/trainer/storage/run_folder.h"
#include "methods/trainer/trainer.h"

namespace holdfast {

class Run {
 public:
  using Environment = Trainer::Environment;

  // `holdfast train`, into settings["out"].
  static std::unique_ptr<Run> start(const Settings& settings, Environment environment);
  // `holdfast resume`. Null if the run is finished.
  static std::unique_ptr<Run> resume(const std::filesystem::path& folder, const Settings& changes,
                                     Environment environment);
  // `holdfast learn`: into changes["out"], or in place, keeping the run as it was in its previous/.
  static std::unique_ptr<Run> extend(const std::filesystem::path& folder, const Settings& changes,
                                     Environment environment);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  // A new folder whose run failed in its first batch is left empty, so that the same --out can be tried again.
  ~Run();

  // One batch, and whatever falls due after it. Returns false once the run is finished and saved.
  bool advance();
  // Saves a checkpoint now, and waits until it is on the disk.
  void save();
  // Advances until the run is finished, or its observer stops it.
  void complete();

  Trainer& trainer() { return *trainer_; }
  const Results& results() { return trainer_->results(); }

 private:
  using Clock = std::chrono::steady_clock;

  Run(std::unique_ptr<RunFolder> folder, std::unique_ptr<Trainer> trainer, RunFolder::Use use);

  void start_saving(std::optional<TensorFile> model = {});
  bool checkpoint_is_due(Clock::time_point now) const;

  std::unique_ptr<RunFolder> folder_;
  std::unique_ptr<Trainer> trainer_;
  bool is_untouched_;
  Clock::time_point saved_at_, flushed_at_;
  RunFolder::Seconds snapshot_time_{};
};

}  // namespace holdfast

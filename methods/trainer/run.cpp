#include "methods/trainer/run.h"

#include "engine/io/process.h"
#include "kernels/base/error.h"
#include "methods/analysis/callbacks.h"
#include "methods/trainer/storage/previous_run.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

class StepLogger final : public Callback {
 public:
  explicit StepLogger(RunLog& log) : log_(log) {}

  void step_done(const StepRecord& record) override {
    line_.clear();
    append_step(line_, record);
    log_.append(line_);
  }

 private:
  RunLog& log_;
  std::string line_;  // kept for its capacity
};

fs::path unused_out(const Settings& settings) {
  const auto out = settings.find("out");
  if (out == settings.end() || out->second.empty()) {
    fail(ErrorKind::usage, "--out is required: the folder for the model and its results");
  }
  RunFolder::require_unused(out->second);
  return out->second;
}

// Data that is no longer where it was may have moved together with the run, as in a copied project.
Checkpoint read_and_relocate(const fs::path& folder) {
  Checkpoint checkpoint = Checkpoint::read(folder);
  std::error_code absent;
  const auto relocate = [&](Source& source) {
    for (std::string* path : {&source.request.source, &source.request.image_root}) {
      if (!fs::path(*path).is_absolute() || fs::exists(*path, absent)) continue;
      const fs::path beside =
          fs::absolute(folder) / fs::path(*path).lexically_normal().lexically_relative(checkpoint.folder);
      if (fs::exists(beside, absent)) *path = fs::canonical(beside);
    }
  };
  for (Origin& origin : checkpoint.history.origins) {
    std::for_each(origin.sources.begin(), origin.sources.end(), relocate);
    if (origin.digests) relocate(origin.digests->source);
  }
  return checkpoint;
}

// Null for a folder with no checkpoint, which is not to be written in; reading that will say what is wrong.
std::unique_ptr<RunFolder> lock(const fs::path& folder) {
  if (std::error_code absent; !fs::exists(folder / kCheckpointFileName, absent)) return nullptr;
  return std::make_unique<RunFolder>(folder, RunFolder::Use::resume);
}

}  // namespace

Run::Run(std::unique_ptr<RunFolder> folder, std::unique_ptr<Trainer> trainer, RunFolder::Use use)
    : folder_(std::move(folder)), trainer_(std::move(trainer)), is_untouched_(use == RunFolder::Use::create) {
  trainer_->add_callback(
      std::make_unique<StepLogger>(folder_->log(kStepsFileName, steps_header(trainer_->learner().method()))));
  add_callbacks(*trainer_, *folder_);
  saved_at_ = flushed_at_ = Clock::now();
}

Run::~Run() {
  if (is_untouched_) folder_->clear();
}

std::unique_ptr<Run> Run::start(const Settings& settings, Environment environment) {
  const fs::path out = unused_out(settings);
  auto trainer = Trainer::start(settings, std::move(environment));
  constexpr auto kUse = RunFolder::Use::create;
  std::unique_ptr<Run> run(new Run(std::make_unique<RunFolder>(out, kUse), std::move(trainer), kUse));
  run->start_saving();
  return run;
}

std::unique_ptr<Run> Run::resume(const fs::path& folder, const Settings& changes, Environment environment) {
  if (Checkpoint::read(folder).history.results.is_finished()) return nullptr;  // even where nothing can be written
  auto locked = lock(folder);
  const Checkpoint checkpoint = read_and_relocate(folder);
  if (checkpoint.history.results.is_finished()) return nullptr;
  auto trainer = Trainer::resume(checkpoint, changes, std::move(environment));
  locked->go_on_from(checkpoint);
  return std::unique_ptr<Run>(new Run(std::move(locked), std::move(trainer), RunFolder::Use::resume));
}

std::unique_ptr<Run> Run::extend(const fs::path& folder, const Settings& changes, Environment environment) {
  const bool in_place = !changes.contains("out");
  const fs::path out = in_place ? folder : unused_out(changes);
  auto locked = in_place ? lock(folder) : nullptr;
  const Checkpoint checkpoint = read_and_relocate(folder);
  if (!checkpoint.history.results.is_finished()) {
    fail(ErrorKind::usage, "{} is not finished; first `holdfast resume {}`{}", folder.string(), shell_word(folder),
         RunFolder::holds_run(folder / kPreviousFolderName) ? ", or go back to its previous/" : "");
  }
  auto trainer = Trainer::extend(checkpoint, changes, std::move(environment));

  if (in_place) {
    begin_replacing_previous(folder);
  } else {
    locked = std::make_unique<RunFolder>(out, RunFolder::Use::create);
    locked->copy_logs_from(folder);
  }
  locked->go_on_from(checkpoint);
  std::unique_ptr<Run> run(
      new Run(std::move(locked), std::move(trainer), in_place ? RunFolder::Use::resume : RunFolder::Use::create));
  run->save();  // from here on, `resume` finishes the job

  if (in_place) {
    end_replacing_previous(folder);
    const fs::path plain = fs::path(".") / folder;  // so that cp cannot take it for an option
    run->trainer().observer().plan(fmt::format("undo:    the run as it was is kept; to go back, cp -r {} {}",
                                               shell_word(plain / kPreviousFolderName / "."), shell_word(plain)));
  } else {
    for (const char* name : {kModelFileName, kResultsFileName}) {
      if (fs::exists(folder / name)) write_run_file(out, name, read_file(folder / name));
    }
  }
  return run;
}

void Run::start_saving(std::optional<TensorFile> model) {
  folder_->finish_saving();  // first, so that only one copy of the state is in memory
  const Clock::time_point start = Clock::now();
  folder_->save(trainer_->checkpoint(), std::move(model));
  saved_at_ = Clock::now();
  snapshot_time_ = saved_at_ - start;
}

void Run::save() {
  start_saving();
  folder_->finish_saving();
}

bool Run::checkpoint_is_due(Clock::time_point now) const {
  const RunFolder::Seconds asked(trainer_->options().checkpoint_seconds),
      cost = snapshot_time_ + folder_->last_write_time();
  return now - saved_at_ >= (asked.count() > 0 ? asked : std::max(RunFolder::Seconds(60), 100 * cost));
}

bool Run::advance() {
  const int learnt = results().tasks_learnt();
  trainer_->advance();
  is_untouched_ = false;

  if (results().tasks_learnt() > learnt) {
    folder_->replace_at_next_save(kResultsFileName, results().to_json());
    start_saving(trainer_->model());
    if (results().is_finished()) folder_->finish_saving();
    trainer_->observer().task_done(results());
  } else if (const Clock::time_point now = Clock::now(); checkpoint_is_due(now)) {
    start_saving();
  } else if (now - flushed_at_ >= std::chrono::seconds(1)) {
    folder_->flush_logs();
    flushed_at_ = now;
  }
  return !results().is_finished();
}

void Run::complete() {
  while (advance()) {
    if (!trainer_->observer().progress(trainer_->progress())) return save();
  }
}

}  // namespace holdfast

// A Learner's way through a run's domains, from its start or from a checkpoint. It writes no files; Run adds those.
// The caller owns the loop, so several can share a GPU:
//
//   while (!trainer.results().is_finished()) trainer.advance();
//
// After an error it can only be destroyed.
#pragma once

#include <chrono>

#include "methods/trainer/scenario.h"
#include "methods/trainer/storage/checkpoint.h"
#include "methods/trainer/train_options.h"

namespace holdfast {

struct Progress {
  std::string_view task, stage;
  int task_index, task_count, epoch_index, epoch_count;
  int64_t images;  // new ones, since this Trainer began
  double done;     // the share of the work on the latest data
};

struct TrainObserver {
  LoadObserver loading;
  std::function<void(const std::string&)> notice = [](const std::string&) {};
  // What the run will do, a line at a time, before its first step.
  std::function<void(const std::string&)> plan = [](const std::string&) {};
  // These two are Run's. Returning false from the first stops the run, with a checkpoint.
  std::function<bool(const Progress&)> progress = [](const Progress&) { return true; };
  std::function<void(const Results&)> task_done = [](const Results&) {};
};

// Follows a Trainer, and changes nothing in it. A checkpoint falls only between one advance() and the next.
class Callback {
 public:
  virtual ~Callback() = default;
  virtual void step_done(const StepRecord& /*record*/) {}  // see Learner::Observer
  virtual void before_batch() {}
  virtual void after_batch() {}
  virtual void epoch_done() {}
  virtual void task_done() {}  // with its row in the results
  virtual void before_checkpoint() {}
};

class Trainer {
 public:
  struct Environment {
    Loader load;
    TrainObserver observer;
    FetchWeights fetch_weights;
  };

  static std::unique_ptr<Trainer> start(const Settings& settings, Environment environment);
  // Where an unfinished run stopped. `changes` are of options that can change at any time.
  static std::unique_ptr<Trainer> resume(const Checkpoint& checkpoint, const Settings& changes,
                                         Environment environment);
  // A finished run, with the domains of changes["data"] to come. `changes` may also have `old-data`.
  static std::unique_ptr<Trainer> extend(const Checkpoint& checkpoint, Settings changes, Environment environment);

  // Learns from one batch and, after a task's last, closes the task and scores every domain.
  void advance();
  void add_callback(std::unique_ptr<Callback> callback) { callbacks_.push_back(std::move(callback)); }

  const Results& results() { return scenario_.history().results; }
  const Progress& progress() const { return progress_; }
  // On each domain, as extend() found the network; otherwise empty.
  const std::vector<Score>& scores_before() const { return scores_before_; }
  const TrainOptions& options() const { return options_; }
  const TrainObserver& observer() const { return observer_; }
  Learner& learner() { return *learner_; }
  Scenario& scenario() { return scenario_; }

  // None for a method that does not list its state.
  std::optional<Checkpoint> checkpoint();
  // With --tasks, it has only the classes learnt so far.
  TensorFile model();

 private:
  using Clock = std::chrono::steady_clock;

  Trainer(const Settings& settings, History history, Environment environment);

  void open_device();
  void make_learner(ModelConfig model_config);
  void load(const Checkpoint& checkpoint);
  void announce();
  void update_seconds();

  Clock::time_point counted_until_ = Clock::now();
  TrainObserver observer_;
  TrainOptions options_;
  LearnerConfig config_;
  std::optional<Runtime> runtime_;
  Scenario scenario_;
  std::optional<Learner> learner_;
  std::vector<std::unique_ptr<Callback>> callbacks_;
  std::vector<Score> scores_before_;
  Progress progress_{};
  double work_ = 0;  // on the latest data, in units of Epoch::cost
};

}  // namespace holdfast

// A method at work on a sequence of tasks. The caller owns the loop:
//
//   for (each task) {
//     for (size_t epoch = 0, count = learner.begin_task(task); epoch < count; ++epoch) {
//       for (learner.begin_epoch(epoch); learner.advance();) {}
//     }
//     learner.end_task();
//   }
//
// After an error it can only be destroyed.
#pragma once

#include "methods/core/method.h"
#include "methods/trainer/inference.h"
#include "methods/trainer/metrics.h"

namespace holdfast {

struct StepRecord {
  int64_t step;  // from 0
  int task;
  Epoch epoch;
  double loss;
  std::span<const std::optional<float>> terms;  // weighted, in the order of Method::terms()
};

class Learner {
 public:
  struct Observer {
    Context::Notice notice = [](const std::string&) {};
    // In order, but up to Executor::kDepth steps late: the host does not wait for the device.
    std::function<void(const StepRecord&)> step = [](const StepRecord&) {};
  };

  // `runtime` and `data` must outlive it.
  Learner(Runtime& runtime, const Dataset& data, ModelConfig model_config, const MethodRecipe& recipe,
          Observer observer);

  const Method& method() const { return *method_; }
  Context& context() { return context_; }
  const Position& position() const { return context_.position(); }
  int64_t batches_per_epoch(int task);

  // Between begin_task() and end_task().
  bool is_in_task() const { return position().epoch != Position::kTaskEnd; }
  // Returns how many epochs the task has.
  size_t begin_task(int task);
  void begin_epoch(size_t epoch);
  const Epoch& epoch() const { return schedule_[position().epoch]; }
  size_t epoch_count() const { return schedule_.size(); }
  // Learns from one batch, and returns how many images it had: 0 once the epoch is over.
  int64_t advance();
  // Waits for the steps taken so far. Throws, as advance() may, if a loss was not finite.
  void finish_steps();
  void end_task();

  // Between two calls of the above. None for a method that does not list its state.
  std::optional<TensorFile> save();
  // Into a Learner that has done nothing yet. The next call is whichever would have followed save().
  void load(const TensorFile& file);

  // With the evaluated network, on the images that it learns from or on others.
  Inference inference() const { return inference(context_.images()); }
  Inference inference(const ImageStore& images) const;
  Score score(std::span<const int32_t> rows) const { return score(context_.images(), rows); }
  // `task` has the classes of the images' task, if that is known.
  Score score(const ImageStore& images, std::span<const int32_t> rows, Range task = {}) const;

 private:
  struct Pending {
    Position position;
    uint64_t terms_present;
  };

  void report(Step& step, const Loss& loss);
  void collect();

  Observer observer_;
  Context context_;
  std::unique_ptr<Method> method_;
  int batch_size_;
  Variant variant_;
  std::vector<std::string_view> term_names_;
  std::vector<std::optional<float>> term_values_;
  std::vector<Epoch> schedule_;
  std::vector<int32_t> order_;  // of this epoch's rows
  std::array<Pending, Executor::kDepth> pending_{};
};

}  // namespace holdfast

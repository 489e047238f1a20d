// An optimiser moves one flat buffer of parameters. It has named state, and a schedule for its learning rate.
#pragma once

#include "engine/core/options.h"
#include "engine/nn/parameters.h"

namespace holdfast {

enum class LrSchedule { constant, cosine, step };

struct OptimizerOptions {
  enum class Kind { sgd, adamw };

  Kind optimizer = Kind::sgd;
  double lr = 0.06, momentum = 0, weight_decay = 0, clip_norm = 0;
  double head_lr_factor = 1;
  LrSchedule lr_schedule = LrSchedule::constant;
  double warmup_epochs = 0;

  void declare(OptionList& list);
};

// Neighbouring parameters that are always updated together, as one of PyTorch's groups is.
struct ParameterGroup {
  Range elements;
  bool decays = true;
  bool is_of_head = false;
};
// One for each run of tensors with the same role. Filters and the heads' weights decay; norms and biases do not.
std::vector<ParameterGroup> groups_of(const Parameters& parameters);

class Optimizer {
 public:
  struct State {
    std::string name;
    Buffer values;  // laid out like the parameters
  };
  // What update() leaves in an fp32 gradient. The direction is what the parameters lost, over the rate.
  enum class Leaves { anything, direction };

  virtual ~Optimizer() = default;

  // The learning rate after `epochs_done` of a task's `epochs`.
  double rate(double epochs_done, int epochs) const;
  // Parameters outside the gradient's pieces keep both their values and their state.
  void update(const Gradient& gradient, double rate, Leaves leaves = Leaves::anything);
  // As if no update had been made.
  void reset();

  std::span<State> state() { return state_; }
  // How often each group has been updated; empty if the rule does not depend on that.
  std::vector<int64_t>& update_counts() { return update_counts_; }

 protected:
  // A piece of a gradient, with what the kernel needs besides.
  struct Update {
    Tensor parameters, gradient;
    Tensor direction;  // absent unless it is wanted
    Tensor rate, groups;
    Tensor bf16_copy;  // of the parameters; absent unless they keep one
  };

  Optimizer(const OptimizerOptions& options, std::vector<ParameterGroup> groups)
      : options_(options), groups_(std::move(groups)) {}

  void add_state(Device& device, std::string name);
  Tensor state_for(size_t index, const Tensor& parameters) const;
  // Each group's numbers for this update, as an input of the step.
  virtual Tensor feed_groups(Step& step) const = 0;
  virtual void apply(const Update& update) const = 0;

  OptimizerOptions options_;
  std::vector<ParameterGroup> groups_;
  std::vector<int64_t> update_counts_;

 private:
  std::vector<State> state_;
};

std::unique_ptr<Optimizer> make_optimizer(Device& device, const OptimizerOptions& options,
                                          std::vector<ParameterGroup> groups);
// For `count` parameters that all decay.
inline std::unique_ptr<Optimizer> make_optimizer(Device& device, const OptimizerOptions& options, int64_t count) {
  return make_optimizer(device, options, {ParameterGroup{{0, count}}});
}

}  // namespace holdfast

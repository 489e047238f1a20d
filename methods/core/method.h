// A continual-learning method owns its whole step, top to bottom. Inside step() any C++ is allowed, except reading a
// tensor's value: the step is only being described.
#pragma once

#include "engine/ops/losses.h"
#include "engine/ops/math.h"
#include "engine/optim/optimizer.h"
#include "methods/core/context.h"

namespace holdfast {

class Method;

// `tuned` is what does best in short runs on few images; `paper` is the algorithm in the text; `published` is what
// the authors' released code does.
enum class Variant { tuned, paper, published };

// A method's options extend these, hiding declare() and, if need be, resolve_defaults(). The fields start at the
// paper's values; presets.cpp has those of `tuned`.
struct MethodOptions : OptimizerOptions {
  Variant variant = Variant::tuned;
  int epochs = 50, batch_size = 32;
  Statistics statistics = Statistics::batch;
  bool balance_classes = false;
  bool joins_domains = false;  // it is given all domains as one task
  bool has_published_variant = false;

  void declare(OptionList& list);
  // Suggests the defaults that depend on how many steps an epoch of the first task has.
  void resolve_defaults(OptionList& /*list*/, int64_t /*steps_per_epoch*/) const {}
};

struct ReplayOptions : MethodOptions {
  int buffer_size = 200, replay_batch_size = 32;

  void declare(OptionList& list);
  // Whether a draw can ever have rows.
  bool replays(Context& context) const {
    return context.usable_rows(std::min(buffer_size, replay_batch_size), replay_batch_size) > 0;
  }
};
void declare_buffer_size(OptionList& list, int& buffer_size);

// One set of a method's options, and how to build the method from them.
struct MethodRecipe {
  std::shared_ptr<const MethodOptions> options;
  std::function<void(OptionList&)> declare;
  std::function<void(OptionList&, int64_t steps_per_epoch)> resolve_defaults;
  std::function<std::unique_ptr<Method>(Context&)> build;
};

template <class Built, class Options>
MethodRecipe recipe_for(const Options& defaults) {
  const auto options = std::make_shared<Options>(defaults);
  return {options, [options](OptionList& list) { options->declare(list); },
          [options](OptionList& list, int64_t steps_per_epoch) { options->resolve_defaults(list, steps_per_epoch); },
          [options](Context& context) { return std::make_unique<Built>(context, *options); }};
}

struct Epoch {
  int number;
  std::string_view stage = "train";
  double cost = 1;  // of a step, in plain SGD steps; only for estimating the time left
};

class Method {
 public:
  virtual ~Method() = default;

  // The names that step() may give its loss's terms.
  virtual std::vector<std::string_view> terms() const = 0;
  virtual std::vector<Epoch> schedule(int task) const;
  // For the default schedule; see Epoch::cost.
  virtual double step_cost(int /*task*/) const { return 1; }
  // step() is called this often for each batch.
  virtual int updates_per_batch(int /*task*/) const { return 1; }
  virtual void begin_task();
  virtual Loss step(Step& step, const Batch& batch) = 0;
  // After a task's last step and before evaluation.
  virtual void end_task() {}

  // Saves or loads the network, the optimiser, and what visit_state() lists.
  void visit_all_state(State& state);

  const Model& working() const { return net_; }
  virtual const Model& evaluated() const { return net_; }
  // Of all the networks that it keeps.
  virtual int64_t parameter_count() const { return net_.parameter_count(); }

 protected:
  Method(Context& context, const MethodOptions& options, int heads = 1);

  // Lists all else that outlives a step.
  virtual void visit_state(State& state) { state.mark_incomplete(); }

  bool is(Variant variant) const { return common_.variant == variant; }
  // The learning rate of this step.
  double rate() const;
  // A step of the optimiser at that rate. Clipping may shorten the gradient in place.
  void update(const Gradient& gradient) const { optimizer_->update(gradient, rate()); }
  // Another of the run's kind of optimiser, for a second network.
  std::unique_ptr<Optimizer> optimizer_for(const Model& network) const;
  // What BatchNorm uses in training.
  Statistics statistics() const { return common_.statistics; }
  // A training pass, with one Outputs for each batch. The papers normalise each batch alone, so the network comes to
  // rely on one task's statistics, which evaluation does not have. `tuned` normalises them together.
  template <class... Images>
  std::array<Outputs, sizeof...(Images)> forward(const Model& network, const Images&... images) const {
    if (!is(Variant::tuned)) return network.forward(statistics(), images...);
    const Outputs all = network.forward(statistics(), concat({images...}))[0];
    int64_t end = 0;
    const auto next = [&](int64_t rows) { return end += rows, all.slice({end - rows, end}); };
    return {next(images.rows())...};
  }

  // Of losses[images, 1]. With balanced classes an image weighs one over its class's count among the training images
  // of the tasks so far.
  Tensor mean_over_images(const Tensor& losses, const Tensor& labels) const;
  // That mean of the cross-entropy with a batch's labels.
  Tensor label_loss(const Tensor& z, const Tensor& labels) const;
  // That loss, for a pass of its own over the augmented batch.
  Tensor cross_entropy_on(const Batch& batch) const;
  // Zeros, one for each of the flat parameters.
  Buffer per_parameter_state() const;

  Context& context_;
  Model net_;
  std::unique_ptr<Optimizer> optimizer_;

 private:
  MethodOptions common_;
  std::vector<int64_t> class_counts_;  // empty unless classes are balanced
};

}  // namespace holdfast

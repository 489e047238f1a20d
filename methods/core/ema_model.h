// An exponential moving average of a network's weights, updated at a random share of the steps.
#pragma once

#include "methods/core/context.h"

namespace holdfast {

struct EmaOptions {
  std::string prefix;  // of the options' names, for a method with two averages
  double speed = 1;    // of its default, against an ordinary average
  double rate = 0.045, decay = 0.999;

  void declare(OptionList& list);
  // The papers' values suit 15,000 steps a task. In a short run they would leave the average mostly the random
  // network that it started as.
  void resolve_defaults(OptionList& list, int64_t steps_per_task) const;
};

class EmaModel {
 public:
  // An average that the method runs on replayed images gets its running statistics from those passes. Otherwise they
  // are averaged too.
  EmaModel(Context& context, const Model& source, const EmaOptions& options, bool has_own_passes)
      : context_(context), network_(source.clone()), options_(options), has_own_passes_(has_own_passes) {}

  const Model& network() const { return network_; }
  // After the optimiser's update.
  void ema_update(Step& step, const Model& source);
  void visit_state(State& state) { state.network(options_.prefix + "average", network_); }

 private:
  Context& context_;
  Model network_;
  EmaOptions options_;
  bool has_own_passes_;
};

}  // namespace holdfast

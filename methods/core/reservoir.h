// Reservoir sampling (Vitter, 1985): every image offered so far is equally likely to be in the memory.
// An image is offered in every epoch, so that can hold copies of some while others are left out. Where the Context
// balances its memory, a BalancedSelection decides instead, and offering an image again renews its logits.
#pragma once

#include "methods/core/balanced_selection.h"

namespace holdfast {

// Which batches are offered. Intermediary reservoir sampling (DARE) prefers the middle of a task, where the logits
// that are stored are neither raw nor overfitted.
struct SamplingOptions {
  bool intermediary;
  double sigma = 4;

  void declare(OptionList& list);
  static void resolve_defaults(OptionList& list, int epochs);
  // 1 in the middle epoch; without intermediary sampling, always.
  double bell(double epochs_from_middle) const;
};

class Reservoir {
 public:
  Reservoir(Context& context, int capacity, const Architecture& network);

  // At most `count` of the slots in use, uniformly without replacement. Each draw in a step needs its own name.
  Replay draw(Step& step, std::string_view name, int count) { return slots_.draw(step, name, count); }
  void offer(const Batch& batch, const Outputs& outputs = {});
  void visit_state(State& state);

 private:
  int32_t slot_for_next(Random& random);

  Context& context_;
  ReplaySlots slots_;
  std::optional<BalancedSelection> selection_;
  int64_t offered_ = 0;
  std::vector<int32_t> chosen_;  // scratch
};

}  // namespace holdfast

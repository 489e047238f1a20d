// Reservoir sampling (Vitter, 1985): every picture offered so far is equally likely to be in the memory.
#pragma once

#include "methods/common/replay_slots.h"

namespace holdfast {

// Which batches are offered. Intermediary reservoir sampling (DARE) prefers the middle of a domain, where the logits
// that are stored are neither raw nor overfitted.
struct SamplingOptions {
  bool intermediary;
  double sigma = 4;

  void declare(OptionList& list);
  static void settle(OptionList& list, int epochs);
  // 1 in the middle epoch; without intermediary sampling, always.
  double bell(double epochs_from_middle) const;
};

class Reservoir {
 public:
  Reservoir(Context& context, int capacity, const Architecture& network);

  int64_t size() const { return std::min<int64_t>(offered_, slots_.capacity()); }
  // min(count, size()) slots, uniformly without replacement. Each draw in a step needs its own name.
  Replay draw(Step& step, std::string_view name, int count);
  void offer(const Batch& batch, const Outputs& outputs = {});
  void keep(State& state);

 private:
  Context& context_;
  ReplaySlots slots_;
  int64_t offered_ = 0;
  std::vector<int32_t> chosen_;  // scratch
};

}  // namespace holdfast

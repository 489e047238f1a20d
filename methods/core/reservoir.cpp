#include "methods/core/reservoir.h"

#include <cmath>

namespace holdfast {

void SamplingOptions::declare(OptionList& list) {
  list.add("sampling", intermediary, {"reservoir", "irs"}, "offer the memory all batches, or those from mid-task");
  list.add("irs-sigma", sigma, "width of that middle, in epochs").above(0).by_default("0.08 x epochs, at least 1");
}

void SamplingOptions::resolve_defaults(OptionList& list, int epochs) {
  list.suggest("irs-sigma", std::max(1.0, 0.08 * epochs));  // 4 at the paper's 50 epochs
}

double SamplingOptions::bell(double epochs_from_middle) const {
  return intermediary ? std::exp(-std::pow(epochs_from_middle / sigma, 2) / 2) : 1;
}

Reservoir::Reservoir(Context& context, int capacity, const Architecture& network)
    : context_(context), slots_(context, capacity, network) {
  if (context.balances_memory()) selection_.emplace(context, slots_);
  chosen_.reserve(capacity);
}

void Reservoir::visit_state(State& state) {
  slots_.visit_state(state);
  state.number("memory/offered", offered_);
  if (selection_) selection_->visit_state(state);
}

int32_t Reservoir::slot_for_next(Random& random) {
  const int64_t slot = offered_ < slots_.capacity() ? offered_ : random.below(offered_ + 1);
  return slot < slots_.capacity() ? static_cast<int32_t>(slot) : ReplaySlots::kSkip;
}

void Reservoir::offer(const Batch& batch, const Outputs& outputs) {
  Random random = context_.random("reservoir");
  chosen_.clear();
  for (int64_t i = 0; i < batch.size(); ++i, ++offered_) {
    const int32_t slot = selection_ ? selection_->slot_of(batch.dataset_rows[i]) : slot_for_next(random);
    // The device writes all rows at once, so of two that win one slot only the later may remain.
    if (slot != ReplaySlots::kSkip) std::replace(chosen_.begin(), chosen_.end(), slot, ReplaySlots::kSkip);
    chosen_.push_back(slot);
  }
  slots_.write_images(chosen_, batch);
  slots_.write_logits(chosen_, outputs);
}

}  // namespace holdfast

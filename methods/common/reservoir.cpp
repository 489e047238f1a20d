#include "methods/common/reservoir.h"

#include <cmath>
#include <numeric>

namespace holdfast {

void SamplingOptions::declare(OptionList& list) {
  list.add("sampling", intermediary, {"reservoir", "irs"}, "offer the memory all batches, or those from mid-domain");
  list.add("irs-sigma", sigma, "width of that middle, in epochs").above(0).by_default("0.08 x epochs, at least 1");
}

void SamplingOptions::settle(OptionList& list, int epochs) {
  list.suggest("irs-sigma", std::max(1.0, 0.08 * epochs));  // 4 at the paper's 50 epochs
}

double SamplingOptions::bell(double epochs_from_middle) const {
  return intermediary ? std::exp(-std::pow(epochs_from_middle / sigma, 2) / 2) : 1;
}

Reservoir::Reservoir(Context& context, int capacity, const Architecture& network)
    : context_(context), slots_(context, capacity, network) {
  chosen_.reserve(capacity);
}

Replay Reservoir::draw(Step& step, std::string_view name, int count) {
  chosen_.resize(size());
  std::iota(chosen_.begin(), chosen_.end(), 0);
  return slots_.draw(step, name, chosen_, count);
}

void Reservoir::keep(State& state) {
  slots_.keep(state);
  state.number("memory/offered", offered_);
}

void Reservoir::offer(const Batch& batch, const Outputs& outputs) {
  Random random = context_.random("reservoir");
  chosen_.clear();
  for (int64_t i = 0; i < batch.size(); ++i, ++offered_) {
    const int64_t slot = offered_ < slots_.capacity() ? offered_ : random.below(offered_ + 1);
    if (slot >= slots_.capacity()) {
      chosen_.push_back(ReplaySlots::kSkip);
      continue;
    }
    // The device writes all rows at once, so of two that win one slot only the later may remain.
    std::replace(chosen_.begin(), chosen_.end(), static_cast<int32_t>(slot), ReplaySlots::kSkip);
    chosen_.push_back(static_cast<int32_t>(slot));
  }
  slots_.write_pictures(chosen_, batch);
  slots_.write_logits(chosen_, outputs);
}

}  // namespace holdfast

#include "methods/common/reservoir.h"

#include <numeric>

namespace holdfast {

Reservoir::Reservoir(Context& context, int capacity, const Architecture& network)
    : context_(context), slots_(context, capacity, network) {
  chosen_.reserve(capacity);
}

Replay Reservoir::draw(Step& step, std::string_view name, int count) {
  const int64_t rows = context_.usable_rows(std::min<int64_t>(count, size()), std::max(count, 1));
  chosen_.resize(size());
  std::iota(chosen_.begin(), chosen_.end(), 0);
  context_.random("draw", name).choose(std::span(chosen_), rows);
  return slots_.read(step, name, std::span(chosen_).first(rows));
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

#include "methods/core/quota_memory.h"

#include <numeric>

namespace holdfast {

QuotaMemory::QuotaMemory(Context& context, int capacity, const Architecture& network)
    : context_(context), slots_(context, capacity, network) {
  if (context.balances_memory()) selection_.emplace(context, slots_);
}

Replay QuotaMemory::draw(Step& step, std::string_view name, int count) {
  drawn_ = order_;
  return slots_.draw(step, name, drawn_, count);
}

void QuotaMemory::visit_state(State& state) {
  slots_.visit_state(state);
  state.numbers("memory/order", order_, {0, slots_.capacity()});
  state.numbers("memory/group_sizes", group_sizes_, {0, slots_.capacity() + 1});
  state.require(std::reduce(group_sizes_.begin(), group_sizes_.end()) == order_.size(), "memory/order");
  if (selection_) selection_->visit_state(state);
}

void QuotaMemory::divide_equally(std::span<const int32_t> rows) {
  Random random = context_.random("quota");
  const size_t share = slots_.capacity() / (group_sizes_.size() + 1);

  std::vector<int32_t> kept;
  std::vector<bool> taken(slots_.capacity());
  std::span<int32_t> rest = order_;
  for (size_t& size : group_sizes_) {
    const std::span group = rest.first(size);
    rest = rest.subspan(size);
    size = std::min(size, share);
    random.choose(group, size);
    for (const int32_t slot : group.first(size)) {
      kept.push_back(slot);
      taken[slot] = true;
    }
    for (const int32_t slot : group.subspan(size)) slots_.release(slot);
  }
  order_ = std::move(kept);

  const size_t count = std::min(rows.size(), slots_.capacity() - group_sizes_.size() * share);
  for (int32_t slot = 0, end = static_cast<int32_t>(order_.size() + count); std::ssize(order_) < end; ++slot) {
    if (!taken[slot]) order_.push_back(slot);
  }
  group_sizes_.push_back(count);
}

void QuotaMemory::divide_as_selected(std::span<int32_t> rows) {
  const auto is_selected = [&](int32_t row) { return selection_->slot_of(row) != ReplaySlots::kSkip; };
  const std::span selected(rows.begin(), std::stable_partition(rows.begin(), rows.end(), is_selected));
  for (const int32_t row : selected) slots_.release(selection_->slot_of(row));
  std::erase_if(order_, [&](int32_t slot) { return slots_.tasks()[slot] == ReplaySlots::kUnused; });
  group_sizes_.assign(context_.position().task, 0);
  for (const int32_t slot : order_) ++group_sizes_.at(slots_.tasks()[slot]);
  for (const int32_t row : selected) order_.push_back(selection_->slot_of(row));
  group_sizes_.push_back(selected.size());
}

std::vector<int32_t> QuotaMemory::admit_current_task() {
  std::vector<int32_t> rows = context_.shuffled_rows();
  selection_ ? divide_as_selected(rows) : divide_equally(rows);
  slots_.store(newest(), rows);
  return rows;
}

}  // namespace holdfast

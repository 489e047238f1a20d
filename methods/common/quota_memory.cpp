#include "methods/common/quota_memory.h"

#include <numeric>

namespace holdfast {

QuotaMemory::QuotaMemory(Context& context, int capacity, const Architecture& network)
    : context_(context), slots_(context, capacity, network) {}

Replay QuotaMemory::draw(Step& step, std::string_view name, int count) {
  drawn_ = order_;
  return slots_.draw(step, name, drawn_, count);
}

void QuotaMemory::keep(State& state) {
  slots_.keep(state);
  state.numbers("memory/order", order_, {0, slots_.capacity()});
  state.numbers("memory/group_sizes", group_sizes_, {0, slots_.capacity() + 1});
  state.require(std::reduce(group_sizes_.begin(), group_sizes_.end()) == order_.size(), "memory/order");
}

std::vector<int32_t> QuotaMemory::admit_current_domain() {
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

  std::vector<int32_t> rows = context_.shuffled_rows();
  const size_t count = std::min(rows.size(), slots_.capacity() - group_sizes_.size() * share);
  for (int32_t slot = 0, end = static_cast<int32_t>(order_.size() + count); std::ssize(order_) < end; ++slot) {
    if (!taken[slot]) order_.push_back(slot);
  }
  group_sizes_.push_back(count);

  constexpr size_t kRowsPerCopy = 64;  // a streamed set passes through pinned memory
  for (size_t first = 0; first < count; first += kRowsPerCopy) {
    const size_t some = std::min(kRowsPerCopy, count - first);
    Step& step = context_.begin_closing_step();
    slots_.write_pictures(newest().subspan(first, some),
                          context_.pictures().batch(step, std::span(rows).subspan(first, some)));
    context_.executor().submit();
  }
  return rows;
}

}  // namespace holdfast

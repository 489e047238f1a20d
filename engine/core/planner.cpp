// Largest first, each into the lowest gap that its contemporaries leave (Pisarchyk and Lee, 2020).
#include "engine/core/planner.h"

#include <algorithm>
#include <numeric>

namespace holdfast {

MemoryPlan plan_memory(std::span<const Lifetime> lifetimes) {
  std::vector<size_t> order(lifetimes.size()), placed;  // placed: by offset
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return lifetimes[a].bytes > lifetimes[b].bytes; });

  MemoryPlan plan{std::vector<size_t>(lifetimes.size())};
  for (const size_t item : order) {
    const auto [bytes, ops] = lifetimes[item];
    if (bytes == 0 || ops.empty()) continue;
    size_t offset = 0;
    for (const size_t other : placed) {
      if (lifetimes[other].ops.intersect(ops).empty()) continue;
      if (offset + bytes <= plan.offsets[other]) break;
      offset = std::max(offset, round_up(plan.offsets[other] + lifetimes[other].bytes, kArenaAlignment));
    }
    plan.offsets[item] = offset;
    plan.bytes = std::max(plan.bytes, offset + bytes);
    placed.insert(
        std::partition_point(placed.begin(), placed.end(), [&](size_t other) { return plan.offsets[other] < offset; }),
        item);
  }
  return plan;
}

}  // namespace holdfast

#include "engine/core/planner.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "kernels/base/random.h"

namespace holdfast {

TEST_CASE("temporaries that are alive together never overlap, and the arena is near the least possible") {
  Random random(0, "planner");
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<Lifetime> lifetimes(1 + random.below(60));
    for (Lifetime& lifetime : lifetimes) {
      const int64_t first = random.below(40);
      lifetime = {static_cast<size_t>(random.below(100000)), {first, first + random.below(12)}};
    }
    const MemoryPlan plan = plan_memory(lifetimes);

    size_t busiest = 0;
    for (int64_t op = 0; op < 52; ++op) {
      std::vector<Range> alive;
      for (size_t i = 0; i < lifetimes.size(); ++i) {
        const auto offset = static_cast<int64_t>(plan.offsets[i]);
        if (!lifetimes[i].ops.intersect({op, op + 1}).empty())
          alive.push_back({offset, offset + static_cast<int64_t>(lifetimes[i].bytes)});
      }
      std::sort(alive.begin(), alive.end(), [](Range a, Range b) { return a.begin < b.begin; });
      size_t end = 0, total = 0;
      for (const Range bytes : alive) {
        if (bytes.empty()) continue;
        REQUIRE((bytes.begin % kArenaAlignment == 0 && static_cast<size_t>(bytes.begin) >= end));
        end = bytes.end;
        total += bytes.size();
      }
      REQUIRE(end <= plan.bytes);
      busiest = std::max(busiest, total);
    }
    CHECK(plan.bytes <= busiest * 3 / 2);
  }
}

}  // namespace holdfast

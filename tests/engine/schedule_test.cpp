#include "engine/core/schedule.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <bitset>

#include "engine/core/fusion.h"
#include "kernels/base/random.h"
#include "kernels/fusion/fused_ops.h"

namespace holdfast {
namespace {

constexpr int kMostEntries = 64;

std::vector<Footprint> random_ops(Random& random) {
  std::vector<Footprint> ops(random.below(kMostEntries - 2));
  for (Footprint& op : ops) {
    op = {.launches = static_cast<int>(random.below(3)), .in_background = random.coin(0.25)};
    for (int64_t count = random.below(4); count > 0; --count) {
      const int64_t first = random.below(8);
      op.accesses.push_back(
          {static_cast<int32_t>(random.below(5)), {first, first + random.below(4)}, random.coin(0.4)});
    }
  }
  return ops;
}

bool conflict(const Footprint& one, const Footprint& other) {
  for (const Footprint::Access& a : one.accesses) {
    for (const Footprint::Access& b : other.accesses) {
      if (a.space == b.space && (a.written || b.written) && !a.bytes.intersect(b.bytes).empty()) return true;
    }
  }
  return false;
}

// Of each entry, those that its stream and its waits put before it.
std::vector<std::bitset<kMostEntries>> ancestors_in(const Schedule& schedule) {
  std::vector<std::bitset<kMostEntries>> ancestors(schedule.entries.size());
  for (int i = 0; i < std::ssize(ancestors); ++i) {
    const Schedule::Entry& entry = schedule.entries[i];
    for (int j = 0; j < i; ++j) {
      const bool waits = std::ranges::count(entry.waits_for, j) > 0 && schedule.entries[j].is_awaited;
      if (waits || schedule.entries[j].stream == entry.stream) (ancestors[i] |= ancestors[j]).set(j);
    }
  }
  return ancestors;
}

}  // namespace

TEST_CASE("a schedule orders ops that conflict, and those that may share memory, between one fork and one join") {
  Random random(0, "schedule");
  for (int trial = 0; trial < 200; ++trial) {
    const std::vector<Footprint> ops = random_ops(random);
    const Schedule schedule = schedule_ops(ops, /*side_streams=*/true);
    const auto& entries = schedule.entries;
    const auto ancestors = ancestors_in(schedule);
    REQUIRE(entries.size() == ops.size() + 2);
    REQUIRE((entries.front().stream == kMainStream && entries.back().stream == kMainStream));
    REQUIRE(ancestors.back().count() == ops.size() + 1);
    for (size_t i = 1; i <= ops.size(); ++i) {
      REQUIRE((ancestors[i][0] && !entries[i].period.empty()));
      for (size_t j = 1; j < i; ++j) {
        REQUIRE(entries[j].op != entries[i].op);
        if (conflict(ops[entries[j].op], ops[entries[i].op]))
          REQUIRE((entries[j].op < entries[i].op && ancestors[i][j]));
        if (entries[j].period.intersect(entries[i].period).empty()) REQUIRE(ancestors[i][j]);
      }
    }
  }
}

TEST_CASE("ops on different bytes of one buffer run side by side, unless side streams are off") {
  const std::vector<Footprint> ops{{{{0, {0, 8}, true}}, 3},
                                   {{{0, {8, 16}, true}}, 2},
                                   {{{0, {0, 16}, false}}, 1},
                                   {{{0, {8, 16}, false}}, 2, /*in_background=*/true}};
  CHECK(schedule_ops(ops, /*side_streams=*/true).longest_chain == 4);

  const Schedule serial = schedule_ops(ops, /*side_streams=*/false);
  CHECK(serial.longest_chain == 8);
  for (int op = 0; op < std::ssize(ops); ++op) {
    const Schedule::Entry& entry = serial.entries[op + 1];
    CHECK((entry.op == op && entry.stream == kMainStream && entry.period == Range{op + 1, op + 2}));
  }
}

TEST_CASE("fusing keeps every op behind those that it needs, and every group within one launch") {
  Random random(0, "fusion");
  size_t largest = 0;
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<Footprint> ops = random_ops(random);
    for (Footprint& op : ops) op.fused_bytes = random.coin(trial % 3 * 0.45 + 0.1) ? 8 + random.below(trial + 1) : 0;
    const Dependencies dependencies = find_dependencies(ops);
    std::bitset<kMostEntries> done;
    for (const OpGroup& group : fuse_small_ops(ops)) {
      size_t bytes = 0;
      for (size_t i = 0; i < group.members.size(); ++i) {
        const auto [op, waits_for] = group.members[i];
        REQUIRE((waits_for >> i) == 0);
        std::bitset<kMostEntries> awaited = done;
        for (size_t other = 0; other < i; ++other) awaited[group.members[other].op] = (waits_for >> other & 1) != 0;
        for (const int needed : dependencies[op]) REQUIRE(awaited[needed]);
        REQUIRE((ops[op].fused_bytes > 0 || !group.is_fused()));
        bytes += ops[op].fused_bytes;
      }
      REQUIRE(bytes <= kernels::kMaxFusedBytes);
      largest = std::max(largest, group.members.size());
      for (const OpGroup::Member& member : group.members) done.flip(member.op);
    }
    REQUIRE(done.count() == ops.size());
  }
  CHECK(largest == kernels::kMaxFusedOps);
}

}  // namespace holdfast

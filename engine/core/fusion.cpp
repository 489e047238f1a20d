#include "engine/core/fusion.h"

#include <algorithm>

#include "kernels/fusion/fused_ops.h"

namespace holdfast {
namespace {

bool includes(const OpGroup& group, int op) {
  return std::any_of(group.members.begin(), group.members.end(), [&](const auto& member) { return member.op == op; });
}

// Blocks start in the members' order, so those with the shortest chain behind them go first.
void order_members(OpGroup& group, const Dependencies& dependencies) {
  std::vector<int> depth(dependencies.size(), -1);
  for (const OpGroup::Member& member : group.members) {
    depth[member.op] = 0;
    for (const int needed : dependencies[member.op]) depth[member.op] = std::max(depth[member.op], depth[needed] + 1);
  }
  std::stable_sort(group.members.begin(), group.members.end(),
                   [&](const auto& a, const auto& b) { return depth[a.op] < depth[b.op]; });
  for (auto& [op, waits_for] : group.members) {
    for (size_t other = 0; other < group.members.size(); ++other) {
      if (std::count(dependencies[op].begin(), dependencies[op].end(), group.members[other].op) > 0)
        waits_for |= uint32_t{1} << other;
    }
  }
}

}  // namespace

Footprint OpGroup::footprint(std::span<const Footprint> ops) const {
  if (!is_fused()) return ops[members.front().op];
  Footprint all;
  for (const Member& member : members)
    all.accesses.insert(all.accesses.end(), ops[member.op].accesses.begin(), ops[member.op].accesses.end());
  return all;
}

// The newest group of small ops stays open. Other ops go ahead of it until one needs it, and even after that it takes
// in the small ops that need nothing from beyond it.
std::vector<OpGroup> fuse_small_ops(std::span<const Footprint> ops) {
  const Dependencies dependencies = find_dependencies(ops);
  std::vector<OpGroup> groups;
  size_t open = 0, open_bytes = 0;  // there is none while it has no bytes
  for (int op = 0; op < std::ssize(ops); ++op) {
    const auto needs_any_from = [&](size_t first) {
      return std::any_of(dependencies[op].begin(), dependencies[op].end(), [&](int needed) {
        return std::any_of(groups.begin() + first, groups.end(),
                           [&](const OpGroup& group) { return includes(group, needed); });
      });
    };
    const OpGroup::Member member{op};
    const size_t bytes = ops[op].fused_bytes;
    if (bytes == 0) {
      const bool goes_ahead = open_bytes > 0 && open + 1 == groups.size() && !needs_any_from(open);
      groups.insert(goes_ahead ? groups.begin() + open++ : groups.end(), OpGroup{{member}});
    } else if (open_bytes > 0 && open_bytes + bytes <= kernels::kMaxFusedBytes &&
               std::ssize(groups[open].members) < kernels::kMaxFusedOps && !needs_any_from(open + 1)) {
      groups[open].members.push_back(member);
      open_bytes += bytes;
    } else {
      open = groups.size();
      open_bytes = bytes;
      groups.push_back(OpGroup{{member}});
    }
  }
  for (OpGroup& group : groups) {
    if (group.is_fused()) order_members(group, dependencies);
  }
  return groups;
}

}  // namespace holdfast

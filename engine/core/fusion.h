// Gathers a step's small ops into groups, each of which a GPU runs as one launch; see kernels/fusion/fused_ops.h. Like
// the schedule, it goes only by what the ops read and write, so a method need not know.
#pragma once

#include "engine/core/schedule.h"

namespace holdfast {

struct OpGroup {
  struct Member {
    int op;
    uint32_t waits_for = 0;  // a bit for each earlier member
  };

  std::vector<Member> members;  // any op that is not small is alone

  bool is_fused() const { return members.size() > 1; }
  Footprint footprint(std::span<const Footprint> ops) const;
};

// In an order in which they may run. An op is small if its footprint has fused_bytes.
std::vector<OpGroup> fuse_small_ops(std::span<const Footprint> ops);

}  // namespace holdfast

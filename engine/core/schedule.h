// Spreads a step's ops over a GPU's streams. Two ops keep their order if one writes bytes that the other reads or
// writes; that is the only source of the waits between streams, besides a limit on how far they drift apart.
#pragma once

#include <span>
#include <vector>

#include "kernels/base/portable.h"
#include "kernels/base/streams.h"

namespace holdfast {

// What the scheduler knows of an op.
struct Footprint {
  struct Access {
    int32_t space;  // bytes in different spaces never overlap
    Range bytes;
    bool written;
  };

  std::vector<Access> accesses;
  int launches = 1;
  bool in_background = false;
  size_t fused_bytes = 0;  // if it may share a launch; see fusion.h
};

using Dependencies = std::vector<std::vector<int>>;  // of each op, the earlier ones that it must follow
Dependencies find_dependencies(std::span<const Footprint> ops);

struct Schedule {
  static constexpr int kNoOp = -1;

  struct Entry {
    int op;
    Stream stream;
    std::vector<int> waits_for;  // earlier entries, on other streams
    bool is_awaited = false;
    // When it may be running, counted in entries. Ops whose periods do not meet never overlap, so may share memory.
    Range period;
  };

  // In the order of launching. The first and the last have no op: they fork from the main stream, and join it.
  std::vector<Entry> entries;
  int64_t longest_chain = 0;  // of launches that each wait for the one before
};

// Without `side_streams`, all on the main stream, in the order given.
Schedule schedule_ops(std::span<const Footprint> ops, bool side_streams);

}  // namespace holdfast

// Gives every temporary an offset in one arena, so that those alive together never overlap.
#pragma once

#include <span>
#include <vector>

#include "kernels/base/portable.h"

namespace holdfast {

constexpr size_t kArenaAlignment = 256;

struct Lifetime {
  size_t bytes = 0;
  Range ops;  // empty if it is never used
};

struct MemoryPlan {
  std::vector<size_t> offsets;
  size_t bytes = 0;
};

MemoryPlan plan_memory(std::span<const Lifetime> lifetimes);

}  // namespace holdfast

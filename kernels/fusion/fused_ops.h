// Many small kernels in one launch on a GPU: a step's pooling, heads, losses, their gradients, and the replay memory's
// row copies. Each keeps its own formula, and starts as soon as the ones that it needs have finished.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <typeinfo>

namespace holdfast::kernels {

class Cuda;

// Of one launch. The kernels travel in its parameters, of which there may be 4 KB.
constexpr int kMaxFusedOps = 32;
constexpr size_t kMaxFusedBytes = 3568;

// What a kernel asks of such a launch.
struct FusedNeeds {
  size_t bytes = 0;        // of kMaxFusedBytes; none if it cannot be fused, or would be faster alone
  bool workspace = false;  // the one that its prepare() asks for
};
FusedNeeds fused_needs(const std::type_info& type, const void* kernel);

struct FusedOp {
  const std::type_info* type;
  const void* kernel;
  std::byte* workspace;
  uint32_t waits_for;  // a bit for each earlier op of the launch that must finish first
};
void run_fused(Cuda& cuda, std::span<const FusedOp> ops);

}  // namespace holdfast::kernels

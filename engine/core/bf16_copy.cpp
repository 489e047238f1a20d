#include "engine/core/bf16_copy.h"

#include "engine/core/emit.h"
#include "kernels/optim/update.h"

namespace holdfast {

std::byte* Bf16Copy::memory() {
  if (!is_allocated()) memory_ = device_.allocate(count_ * sizeof(Bf16), {"the network", "lower --width"});
  return memory_.get();
}

bool Bf16Copy::refresh() {
  if (is_current_) return false;
  const kernels::Cast cast{count_, DType::f32, DType::bf16, values_, memory()};
  device_.run(kKernelType<kernels::Cast>, &cast, nullptr);
  is_current_ = true;
  return true;
}

}  // namespace holdfast

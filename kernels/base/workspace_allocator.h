#pragma once

#include <cstddef>

#include "kernels/base/portable.h"

namespace holdfast::kernels {

// Cuts a workspace into aligned arrays. With no memory behind it, it measures: one function lays out and sizes.
class WorkspaceAllocator {
 public:
  explicit WorkspaceAllocator(std::byte* memory) : memory_(memory) {}

  float* floats(int64_t count) {
    std::byte* start = memory_ != nullptr ? memory_ + bytes_ : nullptr;
    bytes_ += round_up(count * sizeof(float), 64);
    return reinterpret_cast<float*>(start);
  }
  size_t bytes() const { return bytes_; }

 private:
  std::byte* memory_;
  size_t bytes_ = 0;
};

// The workspace that Layout(carver, arguments...) takes.
template <class Layout, class... Arguments>
size_t workspace_bytes_of(const Arguments&... arguments) {
  WorkspaceAllocator allocator(nullptr);
  [[maybe_unused]] const Layout layout(allocator, arguments...);
  return allocator.bytes();
}

}  // namespace holdfast::kernels

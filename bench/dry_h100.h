// A device for which steps are described and scheduled as for an H100, and which runs nothing. It needs no CUDA.
#pragma once

#include <algorithm>
#include <utility>

#include "engine/core/device.h"
#include "kernels/base/pack.h"

namespace holdfast::bench {

class DryH100 final : public Device {
 public:
  DryH100() {
    info_ = {.name = "H100",
             .description = "planned, not run",
             .is_gpu = true,
             .has_bf16 = true,
             .has_tf32 = true,
             .image_channels = kernels::kPack,
             .has_side_streams = true,
             .fuses_small_ops = true};
  }

  size_t free_memory() const override { return size_t{80} << 30; }
  // Addresses only: the host never looks at a GPU's memory.
  std::shared_ptr<std::byte> allocate(size_t bytes, MemoryPurpose /*purpose*/) override {
    return {std::shared_ptr<void>(), reinterpret_cast<std::byte*>(std::exchange(next_address_, next_address_ + bytes))};
  }
  // Every result reads as zero.
  std::shared_ptr<std::byte> allocate_staging(size_t bytes) override {
    auto memory = allocate_host(bytes, kStagingPurpose);
    std::fill_n(memory.get(), bytes, std::byte{});
    return memory;
  }

  void copy(void* /*to*/, const void* /*from*/, size_t /*bytes*/) override {}
  void fill(void* /*to*/, uint8_t /*byte*/, size_t /*bytes*/) override {}
  size_t prepare(const KernelType& /*type*/, const void* /*kernel*/) override { return 0; }
  void run(const KernelType& /*type*/, const void* /*kernel*/, std::byte* /*workspace*/) override {}

 private:
  uintptr_t next_address_ = 4096;
};

}  // namespace holdfast::bench

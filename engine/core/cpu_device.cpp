#include <cstring>

#include "engine/core/device.h"
#include "kernels/backend/cpu/cpu.h"
#include "kernels/backend/cpu/crowding.h"
#include "kernels/backend/host/threads.h"

namespace holdfast {
namespace {

// Everything has finished by the time its call returns.
class CpuDevice final : public Device {
 public:
  explicit CpuDevice(const kernels::CpuSettings& settings) : cpu_(settings) {
    info_ = {.name = "cpu",
             .description = cpu_.description(),
             .has_bf16 = cpu_.has_bf16(),
             .threads = cpu_.threads(),
             .channel_multiple = cpu_.channel_multiple()};
  }

  size_t free_memory() const override { return available_host_memory(); }
  std::shared_ptr<std::byte> allocate(size_t bytes, MemoryPurpose purpose) override {
    return allocate_host(bytes, purpose);
  }
  std::shared_ptr<std::byte> allocate_staging(size_t bytes) override { return allocate_host(bytes, kStagingPurpose); }

  void copy(void* to, const void* from, size_t bytes) override {
    if (bytes > 0) std::memcpy(to, from, bytes);  // an empty vector's address is null
  }
  void fill(void* to, uint8_t byte, size_t bytes) override { std::memset(to, byte, bytes); }
  size_t prepare(const KernelType& type, const void* kernel) override {
    const ExactThreadCount group(cpu_.threads());
    return type.cpu.prepare(cpu_, kernel);
  }
  void run(const KernelType& type, const void* kernel, std::byte* workspace) override {
    const ExactThreadCount group(cpu_.threads());
    kernels::spin_less_if_crowded(cpu_.threads());
    cpu_.workspace = workspace;
    type.cpu.run(cpu_, kernel);
  }

 private:
  kernels::Cpu cpu_;
};

}  // namespace

std::unique_ptr<Device> open_cpu(const kernels::CpuSettings& settings) { return std::make_unique<CpuDevice>(settings); }

}  // namespace holdfast

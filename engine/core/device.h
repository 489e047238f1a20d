// Where steps run: memory, copies and kernels, in one queue. On a GPU the queue runs behind the host.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/core/kernel_type.h"
#include "engine/core/schedule.h"
#include "kernels/backend/cpu/settings.h"
#include "kernels/backend/host/host_memory.h"
#include "kernels/base/dtype.h"

namespace holdfast {

struct DeviceInfo {
  std::string name;         // "cpu", "cuda:0"
  std::string description;  // what it is, and the libraries it uses
  bool is_gpu = false;
  bool has_bf16 = false;  // on instructions made for it, or for fp16
  bool has_tf32 = false, uses_tf32 = false;
  int threads = 0;           // on the CPU
  int channel_multiple = 8;  // a network pads its layers to this
  int image_channels = 3;    // and the images to this
  bool has_side_streams = false, fuses_small_ops = false;
};

constexpr MemoryPurpose kStagingPurpose{"a step's inputs and results", "lower --batch-size or --image-size"};

class Device {
 public:
  // A point in the queue. As it stands, it suits a device whose work has finished when the call returns.
  class Marker {
   public:
    virtual ~Marker() = default;
    virtual void place() {}
    virtual void wait() {}  // returns at once if it was never placed
  };

  // One of the small ops that share a launch.
  struct FusedOp {
    const KernelType* type;
    const void* kernel;
    std::byte* workspace;
    uint32_t waits_for;  // a bit for each earlier one
  };

  virtual ~Device() = default;

  const DeviceInfo& info() const { return info_; }
  // Lets convolutions of fp32 maps round their factors to TF32. It comes before any step.
  virtual void use_tf32() { info_.uses_tf32 = true; }
  virtual size_t free_memory() const = 0;
  virtual std::shared_ptr<std::byte> allocate(size_t bytes, MemoryPurpose purpose) = 0;
  // Host memory that copy() can use without waiting.
  virtual std::shared_ptr<std::byte> allocate_staging(size_t bytes) = 0;

  virtual void copy(void* to, const void* from, size_t bytes) = 0;  // either may be on the host
  virtual void fill(void* to, uint8_t byte, size_t bytes) = 0;
  virtual size_t prepare(const KernelType& type, const void* kernel) = 0;
  virtual void run(const KernelType& type, const void* kernel, std::byte* workspace) = 0;
  virtual void run_fused(std::span<const FusedOp> ops) {
    for (const FusedOp& op : ops) run(*op.type, op.kernel, op.workspace);
  }
  // Calls run_op() for each op, such that its run() goes to its stream. To the queue, they are one piece of work.
  virtual void run_schedule(const Schedule& schedule, const std::function<void(int op)>& run_op) {
    for (const Schedule::Entry& entry : schedule.entries) {
      if (entry.op != Schedule::kNoOp) run_op(entry.op);
    }
  }
  // Something that queues the same work as `enqueue` in one call; empty where that would be no faster.
  virtual std::function<void()> capture(const std::function<void()>& /*enqueue*/) { return {}; }
  virtual std::unique_ptr<Marker> make_marker() { return std::make_unique<Marker>(); }
  virtual void synchronize() {}

  // The choices that it has made by timing, each as a fingerprint. A run that goes on must make them again.
  using Choices = std::map<std::string, std::string>;
  virtual Choices timed_choices() { return {}; }
  virtual void repeat_choices(const Choices& /*earlier*/) {}

 protected:
  DeviceInfo info_;
};

std::unique_ptr<Device> open_cpu(const kernels::CpuSettings& settings);
// Throws, naming the cause, if this build or this machine cannot use that card.
std::unique_ptr<Device> open_cuda(int ordinal);
// The same, but each convolution takes the first engine that is right, and none is timed.
std::unique_ptr<Device> open_untuned_cuda(int ordinal);
// On the caller's cudaStream_t. It runs only kernels that need neither cuDNN nor cuBLAS.
std::unique_ptr<Device> borrow_cuda(int ordinal, void* stream);

// For `holdfast info`: a line per GPU library and per card, saying what was found or why not.
std::vector<std::string> describe_cuda();

}  // namespace holdfast

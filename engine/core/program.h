// A recording made ready to run: dead ops dropped, small ones fused, streams assigned, plans built, memory planned,
// pointers filled in.
#pragma once

#include <map>

#include "engine/core/device.h"
#include "engine/core/executor_settings.h"
#include "engine/core/fusion.h"
#include "engine/core/planner.h"
#include "engine/core/recording.h"

namespace holdfast {

constexpr MemoryPurpose kStepPurpose{"one step", "lower --batch-size, --image-size, --width or --buffer-size"};

// The memory that an Executor's Programs share.
struct StepMemory {
  std::byte *arena = nullptr, *feed = nullptr, *output = nullptr;
  bool operator==(const StepMemory&) const = default;
};

struct KernelTime {
  int64_t launches = 0;
  double seconds = 0;
};
using Profile = std::map<std::string, KernelTime>;

// What a step asks of a GPU.
struct StepCounts {
  int64_t launches = 0;       // a call of cuDNN or cuBLAS counting as one
  int64_t longest_chain = 0;  // of launches that each wait for the one before
  int64_t bytes = 0;          // the sizes of all ops' operands
  bool operator==(const StepCounts&) const = default;
};

class Program {
 public:
  Program(Device& device, Recording recording, const ExecutorSettings& settings);

  const Recording& recording() const { return recording_; }
  size_t arena_bytes() const { return plan_.bytes; }
  const StepCounts& counts() const { return counts_; }

  // The first run goes op by op, which warms the libraries. With `as_graph` the second is captured, and then replayed.
  void run(const StepMemory& memory, bool as_graph);
  // Op by op, waiting for each and adding its time to `profile`.
  void run_timed(const StepMemory& memory, Profile& profile);
  // For finding faults: every temporary in an allocation of its own, filled with NaN beforehand.
  void run_isolated(const StepMemory& memory);

 private:
  void find_live_ops();
  void schedule(const ExecutorSettings& settings);
  size_t prepare(const OpGroup& group, const Recording::Op& op);
  void find_lifetimes();
  void bind(const StepMemory& memory, const std::function<std::byte*(size_t lifetime)>& address_of);
  void bind_to_arena(const StepMemory& memory);
  void run_group(const OpGroup& group);
  void run_ops();

  Device& device_;
  Recording recording_;
  std::vector<Recording::Op> live_ops_;
  std::vector<Lifetime> lifetimes_;  // one per block, then one per live op for its workspace
  MemoryPlan plan_;
  std::vector<OpGroup> groups_;  // of live ops
  Schedule schedule_;            // of the groups
  StepCounts counts_;

  StepMemory bound_to_;
  std::vector<std::byte> kernels_;
  std::vector<std::byte*> workspaces_;
  int64_t runs_ = 0;
  std::function<void()> graph_;
};

}  // namespace holdfast

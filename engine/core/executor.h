// Runs steps on one device. It keeps a Program for each recording that it has seen lately, and one arena for them all.
//
//   Step& step = executor.begin();   ...ops...   executor.submit();   ...later...   executor.collect();
#pragma once

#include <list>

#include "engine/core/program.h"
#include "engine/core/step.h"

namespace holdfast {

class Executor {
 public:
  // How many steps the host may be ahead of the device, and how many outputs may await collect().
  static constexpr int kDepth = 8;

  explicit Executor(Device& device, const ExecutorSettings& settings = {});
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor();

  Device& device() const { return device_; }

  Step& begin();
  void submit();
  int uncollected() const { return static_cast<int>(outputs_.used - collected_); }
  // The outputs of the oldest step that has some, waiting for it if need be. Good until the next submit().
  std::span<const float> collect();

  // While set, steps run op by op and their times are added up.
  void set_profile(Profile* profile) { profile_ = profile; }
  int64_t programs_compiled() const { return programs_compiled_; }
  // Of the step last submitted.
  const StepCounts& last_counts() const { return last_counts_; }
  size_t arena_bytes() const { return arena_.bytes; }

 private:
  struct Memory {
    std::shared_ptr<std::byte> block;
    size_t bytes = 0;
  };
  // Pinned memory through which copies pass, so that the host need not wait for them.
  struct Ring {
    struct Slot {
      Memory memory;
      size_t filled = 0;
      std::unique_ptr<Device::Marker> copied;
    };
    std::array<Slot, kDepth> slots;
    int64_t used = 0;
  };

  Program& program_for(const Recording& recording);
  void bring_copies_up_to_date();
  void reserve(Memory& memory, size_t bytes, MemoryPurpose purpose);
  Ring::Slot& next_slot(Ring& ring, size_t bytes);

  Device& device_;
  Step step_;
  std::list<Program> programs_;  // most recently used first
  int64_t programs_compiled_ = 0;
  int near_misses_ = 0;
  StepCounts last_counts_;
  Memory arena_, feed_, output_;
  Ring feeds_, outputs_;
  int64_t collected_ = 0;
  Profile* profile_ = nullptr;
};

}  // namespace holdfast

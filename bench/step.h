// Times or counts a method's real steps, through the same Learner as training: on random images, in the second
// domain, with a full replay memory to which every step that may do so offers its batch.
#pragma once

#include <optional>

#include "bench/timing.h"
#include "data/dataset.h"
#include "engine/core/options.h"
#include "engine/core/program.h"

namespace holdfast::bench {

struct StepOptions {
  std::optional<ImageSize> image_size = ImageSize{32, 32};
  int classes = 20, steps = 0;
  std::string stage;
  bool profile = false;

  void declare(OptionList& list);
};

struct StageTiming {
  std::string stage;
  int images;  // new images per step
  int steps;
  Timing timing;
  Profile profile;  // of one step, if asked for
};

struct StepReport {
  std::string what, device, precision;
  int threads;
  size_t peak_memory_bytes;  // the process's on the CPU, the card's on a GPU
  std::vector<StageTiming> stages;
};

StepReport time_steps(const Settings& settings);

struct StagePlan {
  std::string stage;
  StepCounts counts;  // of its step with the most launches
};

struct StepPlan {
  std::string what, precision;
  std::vector<StagePlan> stages;
};

// What those steps would ask of an H100. It needs no GPU, and runs no kernel.
StepPlan plan_steps(const Settings& settings);

}  // namespace holdfast::bench

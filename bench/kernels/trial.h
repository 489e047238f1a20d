// One implementation of one Problem on a device: checked, timed, or launched once.
#pragma once

#include "bench/kernels/ceilings.h"
#include "bench/kernels/problem.h"
#include "bench/timing.h"

namespace holdfast::bench {

class Trial {
 public:
  using Describe = std::function<Tensors(const Tensors& inputs)>;

  Trial(Device& device, const ExecutorSettings& settings, const Problem& problem, Describe describe);

  // The worst output's relative_error(). Before anything else, since a launch may change the inputs.
  double error(const std::vector<Expected>& expected);
  // Each launch is described and submitted as a step of training is. Then this waits for the device.
  void launch(int times);
  Timing time_warm(double seconds);
  Timing time_cold(double seconds, LargeCopy& eviction);
  // What a launch takes besides its inputs and outputs.
  size_t extra_bytes() const;

 private:
  Tensors describe_into(Step& step);

  const Problem& problem_;
  Describe describe_;
  std::vector<Buffer> inputs_;
  Buffer sink_;
  Executor executor_;
  Tensors tensors_;
};

// The least that the kernel must move: each input and each output once.
double bytes_moved(const Problem& problem);

}  // namespace holdfast::bench

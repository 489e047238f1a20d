// What a device can do at best, measured on it.
#pragma once

#include "engine/core/executor.h"

namespace holdfast::bench {

// A copy several times the size of any cache: the measure of bandwidth, and the way to leave the caches cold.
class LargeCopy {
 public:
  explicit LargeCopy(Device& device);

  void run();  // and wait
  double bytes_per_second();

 private:
  Buffer from_, to_;
  Executor executor_;
};

double peak_flops(Device& device, DType dtype);

}  // namespace holdfast::bench

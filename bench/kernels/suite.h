// Checks and times kernels at every combination of the values on their axes.
#pragma once

#include <optional>

#include "bench/kernels/problem.h"
#include "bench/timing.h"
#include "engine/core/runtime.h"

namespace holdfast::bench {

enum class KernelSet { losses, all };

class SuiteOptions {
 public:
  explicit SuiteOptions(KernelSet set);
  SuiteOptions(const SuiteOptions&) = delete;
  SuiteOptions& operator=(const SuiteOptions&) = delete;

  std::vector<Benchmark> benchmarks;
  RuntimeOptions runtime;
  std::vector<std::string> kernels, dtypes{"fp32"}, implementations;
  std::map<std::string, std::vector<double>> axes;  // empty where each kernel's defaults apply
  std::string candidate;
  bool cold = false, check = true, ceilings = true, once = false;
  double seconds = 0.3;
  OptionList list;  // of the fields above
};

struct Ceilings {
  double bytes_per_second;
  std::map<DType, double> flops;
};

struct SuiteSetting {
  std::string device;
  int threads;
  std::optional<Ceilings> ceilings;
};

struct Measurement {
  enum class Status { timed, launched, wrong, refused };

  std::string kernel, implementation;
  std::vector<Coordinate> coordinates;
  DType dtype;
  Status status;
  std::string reason;           // why it is wrong or refused
  std::optional<double> error;  // against float64
  Timing timing;
  double bytes, flops;
  size_t extra_bytes;
};

// Calls `begin` once, then `take` as each measurement is made.
void run_suite(const SuiteOptions& options, const std::function<void(const SuiteSetting&)>& begin,
               const std::function<void(const Measurement&)>& take);

}  // namespace holdfast::bench

// The device, precision and Executor that a command's options ask for.
#pragma once

#include "engine/core/executor.h"
#include "engine/core/options.h"

namespace holdfast {

struct RuntimeOptions {
  enum class Precision { automatic, fp32, bf16, tf32 };

  std::string device = "auto";
  Precision precision = Precision::automatic;
  int threads = default_threads();
  ExecutorSettings executor;

  // The cores that this process may use.
  static int default_threads();
  void declare(OptionList& list);
};

// The card that these options would try first.
std::optional<int> card_of(const RuntimeOptions& options);

// Sets the device to that precision, and gives the dtype of activations. Throws if the device does not have it.
DType apply_precision(RuntimeOptions::Precision precision, Device& device);
// "fp32", "tf32" or "bf16".
const char* precision_name(const DeviceInfo& device, DType dtype);

class Runtime {
 public:
  explicit Runtime(const RuntimeOptions& options);
  Runtime(std::unique_ptr<Device> device, DType dtype, const ExecutorSettings& settings = {});

  Device& device() const { return *device_; }
  Executor& executor() { return executor_; }
  DType dtype() const { return dtype_; }  // of activations
  const char* precision() const { return precision_name(device_->info(), dtype_); }
  // "cpu (2 threads, ...) in bf16", and why not the GPU if the choice was ours.
  std::string describe() const;

 private:
  std::string why_not_gpu_;
  std::unique_ptr<Device> device_;
  DType dtype_;
  Executor executor_;
};

}  // namespace holdfast

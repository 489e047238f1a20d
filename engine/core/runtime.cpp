#include "engine/core/runtime.h"

#include <charconv>

#include "engine/checks/card.h"
#include "kernels/backend/host/threads.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

// Which card `device` names, if it names one.
std::optional<int> cuda_ordinal(std::string_view device) {
  if (device == "cuda") return 0;
  if (!device.starts_with("cuda:")) return std::nullopt;
  int ordinal = -1;
  const char* end = device.data() + device.size();
  return std::from_chars(device.data() + 5, end, ordinal).ptr == end && ordinal >= 0 ? std::optional(ordinal)
                                                                                     : std::nullopt;
}

std::unique_ptr<Device> open_device(const RuntimeOptions& options, std::string& why_not_gpu) {
  if (const std::optional<int> ordinal = card_of(options)) {
    try {
      const Unbound unbound;  // for the driver's threads
      std::unique_ptr<Device> card = open_cuda(*ordinal);
      if constexpr (HOLDFAST_HAS_CUDA) {
        checks::require_right_card(*ordinal, apply_precision(options.precision, *card), options);
      }
      return card;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::usage) throw;
      if (options.device != "auto") fail(error.kind(), "--device {}: {}", options.device, error.what());
      why_not_gpu = error.what();
    }
  }
  return open_cpu({.threads = options.threads});
}

}  // namespace

int RuntimeOptions::default_threads() { return permitted_threads(usable_cores()); }

void RuntimeOptions::declare(OptionList& list) {
  const auto parse_device = [this](std::string_view text) {
    device = text;
    return text == "auto" || text == "cpu" || cuda_ordinal(text).has_value();
  };
  list.add("device", "auto|cpu|cuda|cuda:N", "where to run; auto takes a GPU if it can", parse_device,
           [this] { return device; })
      .scoped(kRoundingOnly);
  list.add("precision", precision, {"auto", "fp32", "bf16", "tf32"},
           "of activations; auto is bf16 where the hardware suits it, and tf32 is fp32 with TF32 convolutions")
      .scoped({.changes = Changes::any_time});
  list.add("threads", threads, "CPU threads").at_least(1).at_most(1024).by_default("all cores").scoped(kRoundingOnly);
  list.add("cuda-graphs", executor.graphs, {"off", "on"}, "replay each step as one CUDA graph").scoped(kSpeedOnly);
  list.add("side-stream", executor.side_streams, {"off", "on"}, "on a GPU, run independent kernels side by side")
      .scoped(kSpeedOnly);
  list.add("single-kernel-norm", executor.single_kernel_norm, {"off", "on"},
           "on a GPU, run BatchNorm as one kernel where a pass fits on chip")
      .scoped(kRoundingOnly);
  list.add("fused-heads", executor.fused_heads, {"off", "on"},
           "on a GPU, run the heads, the losses and other small ops as one kernel")
      .scoped(kRoundingOnly);
  list.add("fused-cast", executor.fused_cast, {"off", "on"}, "on a GPU, let the optimiser write the bf16 filters")
      .scoped(kSpeedOnly);
  list.add("fused-skip", executor.fused_skip, {"off", "on"},
           "on a GPU, add a skip connection's gradient within the convolution's")
      .scoped(kRoundingOnly);
  list.add("fused-prediction", executor.fused_prediction, {"off", "on"},
           "on a GPU, predict with convolution, bias, skip and ReLU as one kernel")
      .scoped(kRoundingOnly);
  list.add("isolate-temporaries", executor.isolate_temporaries, {"off", "on"},
           "for debugging: allocate each temporary alone, filled with NaN")
      .scoped(kSpeedOnly);
}

std::optional<int> card_of(const RuntimeOptions& options) {
  return options.device == "cpu" ? std::nullopt : std::optional(cuda_ordinal(options.device).value_or(0));
}

DType apply_precision(RuntimeOptions::Precision precision, Device& device) {
  using Precision = RuntimeOptions::Precision;
  const DeviceInfo& info = device.info();
  if (precision == Precision::tf32) {
    if (!info.has_tf32) {
      fail(ErrorKind::usage, "--precision tf32 needs a GPU of sm_80 or later, and this is {} ({}); use fp32 or bf16",
           info.name, info.description);
    }
    device.use_tf32();
  }
  return precision == Precision::bf16 || (precision == Precision::automatic && info.has_bf16) ? DType::bf16
                                                                                              : DType::f32;
}

const char* precision_name(const DeviceInfo& device, DType dtype) {
  return dtype == DType::f32 && device.uses_tf32 ? "tf32" : name_of(dtype);
}

Runtime::Runtime(const RuntimeOptions& options)
    : device_(open_device(options, why_not_gpu_)),
      dtype_(apply_precision(options.precision, *device_)),
      executor_(*device_, options.executor) {}

Runtime::Runtime(std::unique_ptr<Device> device, DType dtype, const ExecutorSettings& settings)
    : device_(std::move(device)), dtype_(dtype), executor_(*device_, settings) {}

std::string Runtime::describe() const {
  const DeviceInfo& info = device_->info();
  return fmt::format("{} ({}) in {}{}", info.name, info.description, precision(),
                     why_not_gpu_.empty() ? "" : "; no GPU, because " + why_not_gpu_);
}

}  // namespace holdfast

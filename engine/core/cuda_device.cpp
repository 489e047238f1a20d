#include <algorithm>

#include "engine/core/device.h"
#include "kernels/backend/cuda/cublas.h"
#include "kernels/backend/cuda/cudnn.h"
#include "kernels/base/error.h"
#include "kernels/conv/convolution_plans.h"
#include "kernels/fusion/fused_ops.h"

namespace holdfast {
namespace {

using kernels::check;

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int ordinal) : cuda_(ordinal) {
    const cudaDeviceProp& card = cuda_.properties();
    info_ = {.name = fmt::format("cuda:{}", ordinal),
             .description = fmt::format("{}, sm_{}{}, {}, cuDNN {}", card.name, card.major, card.minor,
                                        format_bytes(card.totalGlobalMem), kernels::cudnn_version()),
             .is_gpu = true,
             .has_bf16 = true,
             .has_tf32 = cuda_.has_bf16_and_tf32(),
             // With 3 or 4 channels cuDNN would make a padded copy of the images itself.
             .image_channels = kernels::kPack,
             .has_side_streams = true,
             .fuses_small_ops = true};
  }
  CudaDevice(int ordinal, cudaStream_t stream) : cuda_(ordinal, stream) {
    info_ = {.name = fmt::format("cuda:{}", ordinal), .is_gpu = true, .has_bf16 = true};
  }

  void use_tf32() override { info_.uses_tf32 = cuda_.convolutions().uses_tf32 = true; }
  size_t free_memory() const override {
    cuda_.select();
    return cuda_.free_memory();
  }
  std::shared_ptr<std::byte> allocate(size_t bytes, MemoryPurpose purpose) override {
    return selected().allocate(bytes, purpose);
  }
  std::shared_ptr<std::byte> allocate_staging(size_t bytes) override {
    void* block = nullptr;
    cuda_.select();
    check(cudaMallocHost(&block, bytes), "pinning host memory");
    return {static_cast<std::byte*>(block), cudaFreeHost};
  }

  void copy(void* to, const void* from, size_t bytes) override {
    if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, selected().stream()), "copying");
  }
  void fill(void* to, uint8_t byte, size_t bytes) override {
    check(cudaMemsetAsync(to, byte, bytes, selected().stream()), "filling memory");
  }
  size_t prepare(const KernelType& type, const void* kernel) override { return type.cuda.prepare(selected(), kernel); }
  void run(const KernelType& type, const void* kernel, std::byte* workspace) override {
    cuda_.workspace = workspace;
    type.cuda.run(selected(), kernel);
  }
  void run_fused(std::span<const FusedOp> ops) override {
    std::array<kernels::FusedOp, kernels::kMaxFusedOps> fused{};
    std::transform(ops.begin(), ops.end(), fused.begin(), [](const FusedOp& op) {
      return kernels::FusedOp{op.type->id, op.kernel, op.workspace, op.waits_for};
    });
    kernels::run_fused(selected(), std::span(fused).first(ops.size()));
  }
  void run_schedule(const Schedule& schedule, const std::function<void(int op)>& run_op) override try {
    cuda_.select();
    for (size_t i = 0; i < schedule.entries.size(); ++i) {
      const Schedule::Entry& entry = schedule.entries[i];
      cuda_.use(entry.stream);
      for (const int earlier : entry.waits_for)
        check(cudaStreamWaitEvent(cuda_.stream(), end_of(earlier), 0), "ordering streams");
      if (entry.op != Schedule::kNoOp) run_op(entry.op);
      if (entry.is_awaited) check(cudaEventRecord(end_of(i), cuda_.stream()), "ordering streams");
    }
  } catch (...) {
    cuda_.use(kMainStream);
    throw;
  }
  std::function<void()> capture(const std::function<void()>& enqueue) override {
    return [this, graph = selected().capture(enqueue)] {
      check(cudaGraphLaunch(graph.get(), selected().stream()), "launching a graph");
    };
  }
  std::unique_ptr<Marker> make_marker() override { return std::make_unique<Event>(selected()); }
  void synchronize() override { cuda_.synchronize(); }
  Choices timed_choices() override { return cuda_.convolutions().choices; }
  void repeat_choices(const Choices& earlier) override { cuda_.convolutions().choices = earlier; }
  void stop_tuning() { cuda_.convolutions().stop_tuning(); }

 private:
  class Event final : public Marker {
   public:
    explicit Event(const kernels::Cuda& cuda)
        : stream_(cuda.stream()), event_(cuda.make_event(cudaEventDisableTiming)) {}
    void place() override { check(cudaEventRecord(event_.get(), stream_), "recording an event"); }
    void wait() override { check(cudaEventSynchronize(event_.get()), "running a step"); }

   private:
    cudaStream_t stream_;
    kernels::Owned<cudaEvent_t> event_;
  };

  kernels::Cuda& selected() {
    cuda_.select();
    return cuda_;
  }

  // A wait takes what its event holds at the time of the call, so all schedules can share these.
  cudaEvent_t end_of(size_t entry) {
    while (entry_ends_.size() <= entry) entry_ends_.push_back(cuda_.make_event(cudaEventDisableTiming));
    return entry_ends_[entry].get();
  }

  kernels::Cuda cuda_;
  std::vector<kernels::Owned<cudaEvent_t>> entry_ends_;
};

}  // namespace

std::unique_ptr<Device> open_cuda(int ordinal) { return std::make_unique<CudaDevice>(ordinal); }

std::unique_ptr<Device> open_untuned_cuda(int ordinal) {
  auto device = std::make_unique<CudaDevice>(ordinal);
  device->stop_tuning();
  return device;
}

std::unique_ptr<Device> borrow_cuda(int ordinal, void* stream) {
  return std::make_unique<CudaDevice>(ordinal, static_cast<cudaStream_t>(stream));
}

std::vector<std::string> describe_cuda() {
  std::vector<std::string> lines{fmt::format("CUDA runtime: {}.{}", CUDART_VERSION / 1000, CUDART_VERSION / 10 % 100)};
  const auto report = [&](const std::string& what, const auto& describe) {
    try {
      lines.push_back(fmt::format("{}: {}", what, describe()));
    } catch (const Error& error) {
      lines.push_back(fmt::format("{}: unavailable ({})", what, error.what()));
    }
  };
  report("cuDNN", kernels::cudnn_version);
  report("cuBLAS", kernels::cublas_version);
  int cards = 0;
  if (cudaGetDeviceCount(&cards) != cudaSuccess) cards = 0;
  for (int ordinal = 0; ordinal < std::max(cards, 1); ++ordinal) {
    report(fmt::format("cuda:{}", ordinal), [&] { return CudaDevice(ordinal).info().description; });
  }
  return lines;
}

}  // namespace holdfast

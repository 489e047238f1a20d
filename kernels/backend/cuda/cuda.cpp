#include "kernels/backend/cuda/cuda.h"

#include "kernels/backend/cuda/cublas.h"
#include "kernels/base/error.h"
#include "kernels/conv/convolution_plans.h"
#include "kernels/elementwise/elementwise.h"

namespace holdfast::kernels {

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or a later, healthy call would report it again
  fail(ErrorKind::device, "CUDA failed while {}: {}", doing, cudaGetErrorString(status));
}

Cuda::Cuda(int ordinal, cudaStream_t borrowed) : ordinal_(ordinal) {
  queues_[kMainStream].stream = borrowed;
  int driver = 0, cards = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
    fail(ErrorKind::device, "no NVIDIA driver was found");
  check(cudaGetDeviceCount(&cards), "looking for a GPU");
  if (ordinal >= cards) fail(ErrorKind::device, "there is no GPU number {}; this machine has {}", ordinal, cards);
  select();
  check(cudaGetDeviceProperties(&properties_, ordinal), "reading the GPU's properties");
}

Cuda::Cuda(int ordinal) : Cuda(ordinal, nullptr) {
  int least = 0, greatest = 0;
  check(cudaDeviceGetStreamPriorityRange(&least, &greatest), "reading the priorities of streams");
  for (int i = 0; i < kStreamCount; ++i) {
    Queue& queue = queues_[i];
    const int priority = i == kBackgroundStream ? least : greatest;
    check(cudaStreamCreateWithPriority(&queue.stream, cudaStreamNonBlocking, priority), "creating a stream");
    queue.owned = {queue.stream, cudaStreamDestroy};
    queue.counters = allocate(kCounters * sizeof(unsigned), {"the kernels' counters", "free the GPU"});
    check(cudaMemsetAsync(queue.counters.get(), 0, kCounters * sizeof(unsigned), stream()), "clearing memory");
  }

  // A build may hold no code for this card. Find that out now, while the CPU can still be chosen.
  const auto probe = allocate(sizeof(float), {"a first kernel", "free the GPU"});
  run(*this, WeightedSum{.count = 1, .dtype = DType::f32, .out = probe.get()});
  synchronize();

  for (Queue& queue : queues_) {
    queue.cublas = std::make_unique<Cublas>(queue.stream);
    queue.cudnn = std::make_unique<Cudnn>(queue.stream);
  }
  convolutions_ = std::make_unique<ConvolutionPlans>(*this);
}

Cuda::~Cuda() {
  for (const Queue& queue : queues_) {
    if (queue.owned) cudaStreamSynchronize(queue.stream);
  }
}

void Cuda::select() const { check(cudaSetDevice(ordinal_), "selecting the GPU"); }

size_t Cuda::free_memory() const {
  size_t free = 0, total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for free memory");
  return free;
}

std::shared_ptr<std::byte> Cuda::allocate(size_t bytes, MemoryPurpose purpose) const {
  void* block = nullptr;
  const cudaError_t status = cudaMalloc(&block, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    fail_out_of_memory("the GPU", bytes, free_memory(), purpose);
  }
  check(status, "allocating memory");
  return {static_cast<std::byte*>(block), cudaFree};
}

Owned<cudaEvent_t> Cuda::make_event(unsigned flags) const {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "creating an event");
  return {event, cudaEventDestroy};
}

Owned<cudaGraphExec_t> Cuda::capture(const std::function<void()>& enqueue) const {
  check(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeThreadLocal), "starting a graph");
  cudaGraph_t graph = nullptr;
  try {
    enqueue();
  } catch (...) {
    if (cudaStreamEndCapture(stream(), &graph) == cudaSuccess) cudaGraphDestroy(graph);  // leave the stream usable
    throw;
  }
  check(cudaStreamEndCapture(stream(), &graph), "capturing a graph");
  const Owned<cudaGraph_t> captured(graph, cudaGraphDestroy);
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiateWithFlags(&executable, graph, cudaGraphInstantiateFlagUseNodePriority),
        "instantiating a graph");
  return {executable, cudaGraphExecDestroy};
}

void Cuda::synchronize() const { check(cudaStreamSynchronize(stream()), "running a step"); }

}  // namespace holdfast::kernels

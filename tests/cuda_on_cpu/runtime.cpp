// The part of CUDA's runtime that the back end calls. Streams are as lazy as CUDA allows: work runs only when the host
// waits for it, and then in any order that streams and events permit. So a missing wait gives a wrong result here even
// if a real card would usually be quick enough.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "tests/cuda_on_cpu/launcher.h"
#include "tests/cuda_on_cpu/queue.h"

using cuda_on_cpu::Point;
using cuda_on_cpu::Queue;
using Work = std::function<void()>;

struct CUgraph_st {
  std::vector<std::shared_ptr<Queue>> queues;  // one for each stream, the first being where the capture began
};
struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
  std::shared_ptr<Queue> own = std::make_shared<Queue>(), current = own;
  CUgraph_st* capturing = nullptr;

  void capture_into(CUgraph_st* graph) {
    capturing = graph;
    current = graph->queues.emplace_back(std::make_shared<Queue>(/*is_captured=*/true));
  }
};

struct CUevent_st {
  Point point;
  bool is_captured = false;
  std::shared_ptr<double> time_ms = std::make_shared<double>();
};

namespace cuda_on_cpu {
namespace {

struct Allocation {
  size_t bytes;
  bool on_device;
};

std::map<const std::byte*, Allocation, std::greater<>> allocations;
std::set<CUstream_st*> streams;
size_t bytes_in_use = 0;
std::string fault;  // of a kernel; the next wait reports it

[[gnu::constructor]] void stand_in_for_libraries() {
  setenv("HOLDFAST_CUDNN", OWN_FOLDER, 1);
  setenv("HOLDFAST_CUBLAS", OWN_FOLDER, 1);
}

const Allocation* allocation_of(const void* pointer) {
  const auto* address = static_cast<const std::byte*>(pointer);
  const auto found = allocations.lower_bound(address);
  return found != allocations.end() && address < found->first + found->second.bytes ? &found->second : nullptr;
}

bool is_capturing() {
  return std::any_of(streams.begin(), streams.end(), [](CUstream_st* stream) { return stream->capturing != nullptr; });
}

cudaError_t wait_until(const Point& point) {
  if (is_capturing()) return cudaErrorStreamCaptureUnsupported;
  run_until(point);
  return fault.empty() ? cudaSuccess : cudaErrorLaunchFailure;
}

cudaError_t allocate(void** pointer, size_t bytes, bool on_device) {
  if (is_capturing()) return cudaErrorStreamCaptureUnsupported;
  if (on_device && bytes_in_use + bytes > machine().memory_bytes) return cudaErrorMemoryAllocation;
  if (posix_memalign(pointer, 256, bytes) != 0) return cudaErrorMemoryAllocation;
  std::memset(*pointer, 0xFF, bytes);  // NaN, for whoever reads before writing
  allocations[static_cast<std::byte*>(*pointer)] = {bytes, on_device};
  bytes_in_use += on_device ? bytes : 0;
  return cudaSuccess;
}

cudaError_t release(void* pointer) {
  for (CUstream_st* stream : streams) run_until(stream->own->end());  // as the real calls do
  const Allocation allocation = allocations.extract(static_cast<std::byte*>(pointer)).mapped();
  bytes_in_use -= allocation.on_device ? allocation.bytes : 0;
  std::free(pointer);
  return cudaSuccess;
}

}  // namespace

Machine& machine() {
  static Machine only;
  return only;
}

bool is_device_memory(const void* pointer) {
  const Allocation* allocation = allocation_of(pointer);
  return allocation != nullptr && allocation->on_device;
}

void enqueue(cudaStream_t stream, Work work) {
  stream->current->push(
      [work = std::move(work)] {
        ++machine().works_run;
        work();
      },
      /*launches=*/1);
}

cudaError_t launch(const cudaLaunchConfig_t& config, Work kernel) {
  const dim3 grid = config.gridDim, block = config.blockDim;
  if (grid.x * grid.y * grid.z == 0 || grid.y > 65535 || grid.z > 65535 || block.x == 0 || block.x > 1024) {
    return cudaErrorInvalidConfiguration;
  }
  enqueue(config.stream, [=, cluster = cluster_of(config), kernel = std::move(kernel)] {
    if (fault.empty()) fault = run_grid(grid, block, kernel, cluster, config.dynamicSmemBytes);
  });
  return cudaSuccess;
}

}  // namespace cuda_on_cpu

using namespace cuda_on_cpu;

const char* cudaGetErrorString(cudaError_t error) {
  static std::string text;
  text = error == cudaErrorLaunchFailure ? std::exchange(fault, {}) : "error " + std::to_string(error);
  return text.c_str();
}
cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaDriverGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : cudaErrorInvalidDevice; }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {.name = "CPU launcher",
                 .totalGlobalMem = machine().memory_bytes,
                 .major = machine().major,
                 .multiProcessorCount = 1};
  properties->sharedMemPerBlockOptin = machine().shared_bytes_per_block;
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *total = machine().memory_bytes;
  *free = *total - bytes_in_use;
  return cudaSuccess;
}
cudaError_t cudaMalloc(void** pointer, size_t bytes) { return allocate(pointer, bytes, true); }
cudaError_t cudaMallocHost(void** pointer, size_t bytes) { return allocate(pointer, bytes, false); }
cudaError_t cudaFree(void* pointer) { return release(pointer); }
cudaError_t cudaFreeHost(void* pointer) { return release(pointer); }

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/, cudaStream_t stream) {
  if (!is_device_memory(to) && !is_device_memory(from)) return cudaErrorInvalidValue;
  enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream) {
  if (!is_device_memory(to)) return cudaErrorInvalidValue;
  enqueue(stream, [=] { std::memset(to, byte, bytes); });
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  streams.insert(*stream = new CUstream_st);
  return cudaSuccess;
}
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) { return *least = *greatest = 0, cudaSuccess; }
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
  return cudaStreamCreateWithFlags(stream, flags);
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return wait_until(stream->own->end()); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  run_until(stream->own->end());
  streams.erase(stream);
  delete stream;
  return cudaSuccess;
}

// Waiting for an event of a capture joins that capture. No wait may cross its border.
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  if (machine().ignores_wait && machine().ignores_wait()) return cudaSuccess;
  CUgraph_st* graph = nullptr;
  for (const CUstream_st* other : streams) {
    if (other->current == event->point.queue.lock()) graph = other->capturing;
  }
  if (event->is_captured && graph == nullptr) return cudaErrorCapturedEvent;
  if (graph != nullptr && stream->capturing == nullptr) stream->capture_into(graph);
  if (stream->capturing != graph) return cudaErrorStreamCaptureIsolation;
  stream->current->await(event->point);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return *event = new CUevent_st, cudaSuccess;
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  stream->current->push([time_ms = event->time_ms] { *time_ms = machine().clock_ms; });
  event->point = stream->current->end();
  event->is_captured = stream->capturing != nullptr;
  return cudaSuccess;
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return event->is_captured ? cudaErrorCapturedEvent : wait_until(event->point);
}
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  *milliseconds = static_cast<float>(*end->time_ms - *start->time_ms);
  return end->point.is_reached() ? cudaSuccess : cudaErrorNotReady;
}
cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, cudaSuccess; }

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  if (stream->capturing != nullptr) return cudaErrorIllegalState;
  stream->capture_into(new CUgraph_st);
  return cudaSuccess;
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = nullptr;
  if (stream->capturing == nullptr) return cudaErrorIllegalState;
  if (stream->current != stream->capturing->queues[0]) return cudaErrorStreamCaptureUnmatched;
  std::unique_ptr<CUgraph_st> captured(stream->capturing);
  const Point end = stream->current->end();
  for (CUstream_st* other : streams) {
    if (other->capturing == captured.get()) *other = {.own = other->own};
  }
  machine().captured_launches = 0;
  machine().captured_chain = end.chain;
  for (const auto& queue : captured->queues) {
    if (!follows(end, queue->end())) return cudaErrorStreamCaptureUnjoined;
    machine().captured_launches += queue->launches();
  }
  return *graph = captured.release(), cudaSuccess;
}
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  return *executable = new CUgraphExec_st{*graph}, cudaSuccess;
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  stream->current->push([queues = executable->queues] {
    for (const auto& queue : queues) queue->rewind();
    run_until(queues[0]->end());
  });
  ++machine().graphs_launched;
  return cudaSuccess;
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return delete graph, cudaSuccess; }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return delete executable, cudaSuccess; }

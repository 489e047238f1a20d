// What CUDA kernels run in: a card, and the current op's stream and workspace. Each stream has its own cuDNN and
// cuBLAS.
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstddef>
#include <functional>
#include <memory>

#include "kernels/backend/host/host_memory.h"
#include "kernels/base/streams.h"

namespace holdfast::kernels {

class Cublas;
class Cudnn;
class ConvolutionPlans;

// Throws unless the call succeeded. `doing` completes "CUDA failed while ...".
void check(cudaError_t status, const char* doing);

// Owns one of the libraries' opaque handles.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

class Cuda {
 public:
  // Throws, naming the cause, if there is no driver, no such card, or no cuDNN or cuBLAS.
  explicit Cuda(int ordinal);
  // On one stream, which stays its owner's, and with no libraries. It queues nothing, and never waits.
  Cuda(int ordinal, cudaStream_t borrowed);
  Cuda(const Cuda&) = delete;
  Cuda& operator=(const Cuda&) = delete;
  ~Cuda();

  // CUDA's current card belongs to the thread, so every entry to the back end starts with this.
  void select() const;
  // Chooses what stream(), cublas() and cudnn() give.
  void use(Stream stream) { current_ = stream; }
  cudaStream_t stream() const { return queues_[current_].stream; }
  const cudaDeviceProp& properties() const { return properties_; }
  bool has_bf16_and_tf32() const { return properties_.major >= 8; }
  const Cublas& cublas() const { return *queues_[current_].cublas; }
  const Cudnn& cudnn() const { return *queues_[current_].cudnn; }
  ConvolutionPlans& convolutions() { return *convolutions_; }
  // For the blocks of a kernel on stream() to count themselves with. It finds them zero and must leave them so.
  static constexpr int kCounters = 1 << 14;
  unsigned* counters() const { return reinterpret_cast<unsigned*>(queues_[current_].counters.get()); }

  size_t free_memory() const;
  std::shared_ptr<std::byte> allocate(size_t bytes, MemoryPurpose purpose) const;
  Owned<cudaEvent_t> make_event(unsigned flags) const;
  // Records what `enqueue` puts on the stream, and on others that fork from it and join it, without running it.
  Owned<cudaGraphExec_t> capture(const std::function<void()>& enqueue) const;
  void synchronize() const;

  std::byte* workspace = nullptr;

 private:
  // Streams overlap, so each has its own copy of anything that kernels change, other than operands and workspaces.
  struct Queue {
    cudaStream_t stream = nullptr;
    Owned<cudaStream_t> owned;  // empty if it is borrowed
    std::shared_ptr<std::byte> counters;
    std::unique_ptr<Cublas> cublas;
    std::unique_ptr<Cudnn> cudnn;
  };

  int ordinal_;
  cudaDeviceProp properties_{};
  std::array<Queue, kStreamCount> queues_;
  Stream current_ = kMainStream;
  std::unique_ptr<ConvolutionPlans> convolutions_;
};

}  // namespace holdfast::kernels

// What CUDA kernels run in: a card, a stream, the current op's workspace, and cuDNN and cuBLAS bound to that stream.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <functional>
#include <memory>

#include "kernels/common/host_memory.h"

namespace holdfast::kernels {

class Cublas;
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
  // On a stream that stays its owner's, and with no cublas() or convolutions(). It queues nothing, and never waits.
  Cuda(int ordinal, cudaStream_t borrowed);
  Cuda(const Cuda&) = delete;
  Cuda& operator=(const Cuda&) = delete;
  ~Cuda();

  // CUDA's current card belongs to the thread, so every entry to the back end starts with this.
  void select() const;
  cudaStream_t stream() const { return stream_; }
  const cudaDeviceProp& properties() const { return properties_; }
  bool has_bf16() const { return properties_.major >= 8; }
  Cublas& cublas() { return *cublas_; }
  ConvolutionPlans& convolutions() { return *convolutions_; }

  size_t free_memory() const;
  std::shared_ptr<std::byte> allocate(size_t bytes, MemoryPurpose purpose) const;
  Owned<cudaEvent_t> make_event(unsigned flags) const;
  // Records what `enqueue` puts on the stream, without running it.
  Owned<cudaGraphExec_t> capture(const std::function<void()>& enqueue) const;
  void synchronize() const;

  std::byte* workspace = nullptr;

 private:
  int ordinal_;
  cudaDeviceProp properties_{};
  cudaStream_t stream_;
  Owned<cudaStream_t> own_stream_;  // empty if it is borrowed
  std::unique_ptr<Cublas> cublas_;
  std::unique_ptr<ConvolutionPlans> convolutions_;
};

}  // namespace holdfast::kernels

// Convolutions through oneDNN, behind an interface so that a build can leave the library out.
#pragma once

#include <memory>
#include <string>

#include "kernels/conv/convolution.h"

namespace holdfast::kernels {

class OneDnn {
 public:
  virtual ~OneDnn() = default;

  virtual std::string version() const = 0;
  virtual bool has_bf16() const = 0;
  virtual bool has_amx() const = 0;
  // These two must be called within an ExactThreadCount, which need not have the same size each time.
  virtual size_t prepare(const ConvolutionTask& task) = 0;
  virtual void run(const Convolution& convolution, std::byte* workspace) = 0;
};

#if HOLDFAST_HAS_ONEDNN
std::unique_ptr<OneDnn> open_onednn();
#else
inline std::unique_ptr<OneDnn> open_onednn() { return nullptr; }
#endif

}  // namespace holdfast::kernels

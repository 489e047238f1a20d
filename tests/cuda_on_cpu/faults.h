// A card that is wrong on purpose. $CUDA_ON_CPU_FAULT names what goes wrong:
//
//   the type of a kernel's parameter, such as MaxPoolBackward    that kernel's first block does nothing
//   cublasGemmEx                                                 its results are 1% too large
#pragma once

#include <cstdlib>
#include <string_view>

namespace cuda_on_cpu {

inline bool is_faulty(std::string_view name) {
  const char* fault = std::getenv("CUDA_ON_CPU_FAULT");
  return fault != nullptr && name.find(fault) != std::string_view::npos;
}

}  // namespace cuda_on_cpu

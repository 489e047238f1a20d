#pragma once

#include <cstddef>
#include <string>
#include <typeinfo>

namespace holdfast {

namespace kernels {
class Cpu;
class Cuda;
}  // namespace kernels

// A kernel struct with its type erased. engine/core/emit.h makes one for each; there is no list of all kernels.
struct KernelType {
  template <class Context>
  struct BackEnd {
    size_t (*prepare)(Context&, const void* kernel);
    void (*run)(Context&, const void* kernel);
  };

  const std::type_info* id;
  size_t size;
  std::string (*name)(const void* kernel);
  bool (*equal)(const void* kernel, const void* other);
  int (*launches)(const void* kernel);
  bool (*in_background)(const void* kernel);
  BackEnd<kernels::Cpu> cpu;
  BackEnd<kernels::Cuda> cuda;
};

}  // namespace holdfast

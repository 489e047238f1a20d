// How an op appends a kernel to a step:
//
//   emit(step, kernels::Unary{.function = exp, .count = x.size(), .x = x.in(), .y = y.out()});
#pragma once

#include <typeinfo>

#include "engine/core/step.h"
#include "kernels/backend/cpu/loops.h"

namespace holdfast {

// "Supcon", from typeid(kernels::Supcon).
std::string short_type_name(const std::type_info& type);

template <class Kernel, class Context>
constexpr KernelType::BackEnd<Context> back_end_of() {
  return {[](Context& context, const void* erased) -> size_t {
            [[maybe_unused]] const auto& kernel = *static_cast<const Kernel*>(erased);
            if constexpr (requires { prepare(context, kernel); }) return prepare(context, kernel);
            return 0;
          },
          [](Context& context, const void* kernel) { run(context, *static_cast<const Kernel*>(kernel)); }};
}

template <class Kernel>
inline constexpr KernelType kKernelType = {
    .id = &typeid(Kernel),
    .size = sizeof(Kernel),
    .name = [](const void* erased) -> std::string {
      [[maybe_unused]] const auto& kernel = *static_cast<const Kernel*>(erased);
      if constexpr (requires { name_of(kernel); }) return name_of(kernel);
      return short_type_name(typeid(Kernel));
    },
    .equal = [](const void* a,
                const void* b) { return *static_cast<const Kernel*>(a) == *static_cast<const Kernel*>(b); },
    .launches = [](const void* erased) -> int {
      [[maybe_unused]] const auto& kernel = *static_cast<const Kernel*>(erased);
      if constexpr (requires { launches(kernel); }) return launches(kernel);
      if constexpr (requires { kernel.items(); }) return kernel.items() > 0 ? 1 : 0;
      return 1;
    },
    .in_background = [](const void* erased) -> bool {
      [[maybe_unused]] const auto& kernel = *static_cast<const Kernel*>(erased);
      if constexpr (requires { in_background(kernel); }) return in_background(kernel);
      return false;
    },
    .cpu = back_end_of<Kernel, kernels::Cpu>(),
#if HOLDFAST_HAS_CUDA
    .cuda = back_end_of<Kernel, kernels::Cuda>(),
#endif
};

template <class Kernel>
void emit(Step& step, const Kernel& kernel) {
  static_assert(std::is_trivially_copyable_v<Kernel> && alignof(Kernel) == alignof(void*),
                "a kernel is a plain struct of sizes and pointers");
  step.append(kKernelType<Kernel>, &kernel);
}

}  // namespace holdfast

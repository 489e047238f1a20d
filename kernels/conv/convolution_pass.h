// What the CPU's own convolution algorithms share.
#pragma once

#include "kernels/conv/convolution.h"

namespace holdfast::kernels {

// to[i] = from[i], or += where kAdd, between any two storage types.
template <class S, bool kAdd = false, class From, class To>
void copy_values(const From* from, To* to, int64_t count) {
  int64_t i = 0;
  for (; i + S::kLanes <= count; i += S::kLanes)
    S::store(to + i, kAdd ? S::load(to + i) + S::load(from + i) : S::load(from + i));
  for (; i < count; ++i) to[i] = To(static_cast<float>(from[i]) + (kAdd ? static_cast<float>(to[i]) : 0));
}

// Calls the member of a CPU convolution algorithm that the pass names, with typed pointers.
template <class Algorithm>
void run_pass(const Algorithm& algorithm, const Convolution& convolution) {
  with_storage_type(convolution.task.shape.dtype, [&]<class T>(T) {
    const auto *x = static_cast<const T*>(convolution.x), *y = static_cast<const T*>(convolution.y);
    const auto* w = static_cast<const float*>(convolution.w);
    switch (convolution.task.pass) {
      case ConvolutionPass::forward:
        return algorithm.forward(x, w, static_cast<T*>(convolution.result));
      case ConvolutionPass::data_gradient:
        return algorithm.data_gradient(y, w, static_cast<T*>(convolution.result));
      case ConvolutionPass::weight_gradient:
        return algorithm.weight_gradient(x, y, static_cast<float*>(convolution.result));
    }
  });
}

}  // namespace holdfast::kernels

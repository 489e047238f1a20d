#pragma once

#include "kernels/convolution.h"

namespace holdfast::kernels {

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

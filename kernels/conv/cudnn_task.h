// A convolution as a GPU runs it: in some arithmetic, and perhaps with more done to its result before that is stored.
#pragma once

#include "kernels/conv/convolution.h"

namespace holdfast::kernels {

// Of the factors; sums are always fp32. fp16 stands in for bf16, as in kernels/backend/cuda/through_fp16.h.
enum class Arithmetic { fp32, tf32, bf16, fp16 };

// result = relu(convolution + the result so far + skip + bias), with only the parts that are set.
struct Epilogue {
  bool accumulates = false, adds_skip = false, adds_bias = false, rectifies = false;

  auto operator<=>(const Epilogue&) const = default;  // NOLINT(modernize-use-nullptr): it misreads <=>
};

struct CudnnTask {
  ConvolutionTask convolution;
  Arithmetic arithmetic;
  Epilogue epilogue;

  auto operator<=>(const CudnnTask&) const = default;  // NOLINT(modernize-use-nullptr): it misreads <=>
};

// "forward-fp32-96x32x32x64-to-128-k3-s2-tf32-bias-relu": for messages, and as a file name.
std::string name_of(const CudnnTask& task);

// All have the convolution's dtype. The last two are null unless the epilogue adds them.
struct CudnnOperands : ConvolutionOperands {
  const void *skip, *bias;
};

// How many products make one element of the result.
HF_HD int64_t terms_per_sum(const ConvolutionTask& task) {
  const ConvolutionShape& shape = task.shape;
  if (task.pass == ConvolutionPass::weight_gradient) return shape.out_pixels();
  return shape.kernel * shape.kernel * (task.pass == ConvolutionPass::forward ? shape.in_channels : shape.out_channels);
}

}  // namespace holdfast::kernels

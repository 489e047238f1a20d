#include "kernels/backend/cuda/loops.cuh"
#include "kernels/conv/convolution_folded.h"
#include "kernels/conv/convolution_plans.h"

namespace holdfast::kernels {

struct FinishFolded {
  int64_t count;
  FoldedConvolution kernel;

  HF_HD int64_t items() const { return count / kPack; }
  HF_HD void operator()(int64_t item) const {
    const int64_t at = item * kPack;
    const DType dtype = kernel.shape.dtype;
    const Pack bias = load_pack(kernel.bias + at % kernel.shape.out_channels);
    const Pack skip = kernel.skip != nullptr ? load_pack(kernel.skip, dtype, at) : Pack{};
    Pack sum = load_pack(kernel.y, dtype, at);
    HF_LANES(lane) sum[lane] += bias[lane] + skip[lane];
    HF_LANES(lane) sum[lane] = kernel.rectifies ? relu(sum[lane]) : sum[lane];
    store_pack(kernel.y, dtype, at, sum);
  }
};

namespace {

// Null where it takes two passes.
const PlannedConvolution* fused_plan(Cuda& cuda, const FoldedConvolution& kernel) {
  const Epilogue epilogue{.adds_skip = kernel.skip != nullptr, .adds_bias = true, .rectifies = kernel.rectifies};
  const CudnnTask task = cuda.convolutions().task_for(kernel.convolution().task, epilogue);
  // The way back from fp16 is a second pass anyway.
  return kernel.fused_bias != nullptr && task.arithmetic != Arithmetic::fp16 ? cuda.convolutions().find(task) : nullptr;
}

}  // namespace

size_t prepare(Cuda& cuda, const FoldedConvolution& kernel) {
  const PlannedConvolution* fused = fused_plan(cuda, kernel);
  return fused != nullptr ? fused->workspace_bytes() : prepare(cuda, kernel.convolution());
}

void run(Cuda& cuda, const FoldedConvolution& kernel) {
  if (const PlannedConvolution* fused = fused_plan(cuda, kernel))
    return fused->run(cuda, {kernel.convolution().operands(), kernel.skip, kernel.fused_bias}, cuda.workspace);
  run(cuda, kernel.convolution());
  run(cuda, FinishFolded{kernel.shape.y_size(), kernel});
}

}  // namespace holdfast::kernels

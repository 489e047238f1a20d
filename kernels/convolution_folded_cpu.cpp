#include "kernels/cpu/folded.h"
#include "kernels/cpu/loops.h"

namespace holdfast::kernels {

size_t prepare(Cpu& cpu, const FoldedConvolution& kernel) {
  if (kernel.shape.dtype != DType::f32) return prepare(cpu, kernel.convolution());
  return suits_folded_winograd(kernel.shape) ? folded_winograd_workspace_bytes(cpu, kernel.shape)
                                             : folded_direct_workspace_bytes(kernel.shape);
}

void run(Cpu& cpu, const FoldedConvolution& kernel) {
  if (kernel.shape.dtype != DType::f32) {
    run(cpu, kernel.convolution());
    run(cpu, kernel.add_bias());
  } else if (suits_folded_winograd(kernel.shape)) {
    run_folded_winograd(cpu, kernel);
  } else {
    run_folded_direct(cpu, kernel);
  }
}

}  // namespace holdfast::kernels

#include "kernels/convolution_folded.h"
#include "kernels/cuda/loops.cuh"

namespace holdfast::kernels {

size_t prepare(Cuda& cuda, const FoldedConvolution& kernel) { return prepare(cuda, kernel.convolution()); }

void run(Cuda& cuda, const FoldedConvolution& kernel) {
  run(cuda, kernel.convolution());
  run(cuda, kernel.add_bias());
}

}  // namespace holdfast::kernels

#include "kernels/backend/cuda/loops.cuh"
#include "kernels/conv/convolution_folded.h"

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

size_t prepare(Cuda& cuda, const FoldedConvolution& kernel) { return prepare(cuda, kernel.convolution()); }

void run(Cuda& cuda, const FoldedConvolution& kernel) {
  run(cuda, kernel.convolution());
  run(cuda, FinishFolded{kernel.shape.y_size(), kernel});
}

}  // namespace holdfast::kernels

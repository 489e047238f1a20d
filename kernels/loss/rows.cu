// At training size the whole loss is one block, and so one launch.
#include "kernels/loss/rows.cuh"

namespace holdfast::kernels {
namespace {

constexpr int kThreads = RowLossGrid::kThreads;

template <class Kernel>
__global__ void __launch_bounds__(kThreads) row_loss(Kernel kernel, int width, float* parts) {
  row_loss_of_block(kernel, width, blockIdx.x, parts);
}

}  // namespace

size_t prepare(Cuda& /*cuda*/, const RowLoss& loss) { return loss.rows * sizeof(float); }

template <std::derived_from<RowLoss> Kernel>
void run(Cuda& cuda, const Kernel& kernel) {
  const auto [width, blocks] = RowLossGrid(kernel);
  float* parts = blocks == 1 ? kernel.loss : reinterpret_cast<float*>(cuda.workspace);
  launch(cuda, row_loss<Kernel>, blocks, kThreads, kernel, width, parts);
  if (blocks > 1) launch(cuda, sum_loss_parts<>, 1, kSumThreads, parts, blocks, 1.0f, kernel.loss);
}

template void run(Cuda&, const CrossEntropy&);
template void run(Cuda&, const LogitKl&);
template void run(Cuda&, const LogitMse&);
template void run(Cuda&, const LogitRowNorm&);

}  // namespace holdfast::kernels

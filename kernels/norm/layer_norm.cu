// A warp for each row, which stays in L1 between the passes over it.
#include "kernels/elementwise/column_sums.cuh"
#include "kernels/norm/layer_norm.h"

namespace holdfast::kernels {
namespace {

constexpr int kRowsPerBlock = 4;

struct WarpOfRow {
  static constexpr int step = Warp::size;
  int first;

  __device__ float sum(float value) const { return Warp().sum(value); }
};

template <class Kernel>
__global__ void warp_per_row(Kernel kernel) {
  const int64_t row = int64_t{blockIdx.x} * kRowsPerBlock + threadIdx.x / Warp::size;
  if (row < kernel.rows) kernel.template run_row<OneLane>(WarpOfRow{Warp().lane}, row);
}

template <class Kernel>
void run_rows(Cuda& cuda, const Kernel& kernel) {
  launch(cuda, warp_per_row<Kernel>, ceil_div(kernel.rows, kRowsPerBlock), kRowsPerBlock * Warp::size, kernel);
}

}  // namespace

void run(Cuda& cuda, const LayerNorm& kernel) { run_rows(cuda, kernel); }
void run(Cuda& cuda, const LayerNormBackward& kernel) { run_rows(cuda, kernel); }
template void run(Cuda&, const LayerNormParameters&);

}  // namespace holdfast::kernels

// cuBLAS writes the product to c, and a second pass takes it through the epilogue.
#include "kernels/backend/cuda/cublas.h"
#include "kernels/backend/cuda/loops.cuh"
#include "kernels/elementwise/column_sums.cuh"

namespace holdfast::kernels {

struct FinishDense {
  Dense dense;

  HF_HD int64_t items() const { return dense.m; }
  HF_HD int64_t item_size() const { return dense.n; }
  template <class ThreadGroup>
  HF_HD void operator()(ThreadGroup group, int64_t row) const {
    for (int column = group.lane; column < dense.n; column += group.size)
      dense.finish<OneLane>(row, column, load_float(dense.c, dense.c_dtype, row * dense.n + column));
  }
};

size_t prepare(Cuda& /*cuda*/, const Dense& dense) { return Cublas::workspace_bytes(dense); }

void run(Cuda& cuda, const Dense& dense) {
  cuda.cublas().multiply(dense, cuda.workspace);
  if (dense.has_epilogue()) run(cuda, FinishDense{dense});
}

template void run(Cuda&, const EpilogueBackward&);

}  // namespace holdfast::kernels

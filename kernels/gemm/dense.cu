// cuBLAS writes the product to c, and a second pass takes it through the epilogue.
#include "kernels/backend/cuda/cublas.h"
#include "kernels/backend/cuda/loops.cuh"
#include "kernels/backend/cuda/through_fp16.h"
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

namespace {

bool goes_through_fp16(const Cuda& cuda, const Dense& dense) {
  return dense.dtype == DType::bf16 && !cuda.has_bf16_and_tf32();
}

Bf16Product product_of(const Dense& dense) {
  return {.counts = {int64_t{dense.m} * dense.k, int64_t{dense.n} * dense.k},
          .result_count = int64_t{dense.m} * dense.n,
          .terms = dense.k,
          .result_dtype = dense.c_dtype,
          .factors = {dense.a, dense.b},
          .result = dense.c};
}

void multiply(Cuda& cuda, const Dense& dense) {
  if (!goes_through_fp16(cuda, dense)) return cuda.cublas().multiply(dense, cuda.workspace);
  const auto multiply_halves = [&](void* a, void* b, void* c) {
    cuda.cublas().multiply_fp16({dense.m, dense.n, dense.k, dense.a_transposed, dense.b_transposed, a, b, c},
                                cuda.workspace);
  };
  run_through_fp16(cuda, product_of(dense), cuda.workspace + Cublas::workspace_bytes(dense), multiply_halves);
}

}  // namespace

size_t prepare(Cuda& cuda, const Dense& dense) {
  return Cublas::workspace_bytes(dense) + (goes_through_fp16(cuda, dense) ? product_of(dense).workspace_bytes() : 0);
}

void run(Cuda& cuda, const Dense& dense) {
  multiply(cuda, dense);
  if (dense.has_epilogue()) run(cuda, FinishDense{dense});
}

template void run(Cuda&, const EpilogueBackward&);

}  // namespace holdfast::kernels

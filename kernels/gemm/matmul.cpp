// On every device, a Matmul is a Dense with no epilogue.
#include "kernels/gemm/matmul.h"

#include "kernels/gemm/dense.h"

namespace holdfast::kernels {
namespace {

Dense as_dense(const Matmul& matmul) {
  return {matmul.m, matmul.n, matmul.k, matmul.a_transposed, matmul.b_transposed, matmul.a, matmul.b, matmul.c};
}

}  // namespace

size_t prepare(Cpu& cpu, const Matmul& matmul) { return prepare(cpu, as_dense(matmul)); }
void run(Cpu& cpu, const Matmul& matmul) { run(cpu, as_dense(matmul)); }

#if HOLDFAST_HAS_CUDA
size_t prepare(Cuda& cuda, const Matmul& matmul) { return prepare(cuda, as_dense(matmul)); }
void run(Cuda& cuda, const Matmul& matmul) { run(cuda, as_dense(matmul)); }
#endif

}  // namespace holdfast::kernels

// cuBLAS, which multiplies matrices. Its default math mode keeps fp32 strict: no TF32.
#pragma once

#include <cublas_v2.h>

#include <string>

#include "kernels/backend/cuda/cuda.h"
#include "kernels/gemm/dense.h"

namespace holdfast::kernels {

// "13.1.0". Throws, naming the cause, if the library cannot be loaded. Needs no GPU.
std::string cublas_version();

class Cublas {
 public:
  explicit Cublas(cudaStream_t stream);
  static size_t workspace_bytes(const Dense& dense);
  // Without the epilogue.
  void multiply(const Dense& dense, std::byte* workspace) const;

 private:
  Owned<cublasHandle_t> handle_;
};

}  // namespace holdfast::kernels

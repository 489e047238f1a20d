// cuBLAS, which multiplies the heads' matrices. Its default math mode keeps fp32 strict: no TF32.
#pragma once

#include <cublas_v2.h>

#include <string>

#include "kernels/backend/cuda/cuda.h"
#include "kernels/gemm/matmul.h"

namespace holdfast::kernels {

// "13.1.0". Throws, naming the cause, if the library cannot be loaded. Needs no GPU.
std::string cublas_version();

class Cublas {
 public:
  explicit Cublas(cudaStream_t stream);
  void multiply(const Matmul& matmul, std::byte* workspace) const;

 private:
  Owned<cublasHandle_t> handle_;
};

}  // namespace holdfast::kernels

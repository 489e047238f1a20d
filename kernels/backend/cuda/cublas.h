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
  // The same, with a, b and c all in fp16, whatever dtypes it names.
  void multiply_fp16(const Dense& dense, std::byte* workspace) const;

 private:
  void multiply(const Dense& dense, cudaDataType factors, cudaDataType result, std::byte* workspace) const;

  Owned<cublasHandle_t> handle_;
};

}  // namespace holdfast::kernels

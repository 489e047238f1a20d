// The part of cuBLAS that the back end calls, from its documentation: matrices are column-major.
#include <cublas_v2.h>

#include "tests/cuda_on_cpu/faults.h"
#include "tests/cuda_on_cpu/launcher.h"
#include "tests/cuda_on_cpu/values.h"

struct cublasContext {
  cudaStream_t stream = nullptr;
  void* workspace = nullptr;
  bool sums_in_fp32 = false;
};

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) { return *handle = new cublasContext, CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) { return delete handle, CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasGetProperty(libraryPropertyType /*type*/, int* value) { return *value = 0, CUBLAS_STATUS_SUCCESS; }
const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "invalid value"; }

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  handle->workspace = nullptr;  // as the real one forgets it
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  handle->sums_in_fp32 = mode == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, size_t /*bytes*/) {
  handle->workspace = workspace;
  return reinterpret_cast<uintptr_t>(workspace) % 256 == 0 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_operation, cublasOperation_t b_operation, int m,
                            int n, int k, const void* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute_type, cublasGemmAlgo_t /*algorithm*/) {
  using cuda_on_cpu::ValueType;
  const bool a_plain = a_operation == CUBLAS_OP_N, b_plain = b_operation == CUBLAS_OP_N;
  if (lda < (a_plain ? m : k) || ldb < (b_plain ? k : n) || ldc < m ||
      !cuda_on_cpu::is_device_memory(handle->workspace)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  if (!handle->sums_in_fp32 || compute_type != CUBLAS_COMPUTE_32F || a_type != b_type ||
      (c_type != a_type && c_type != CUDA_R_32F) || (a_type == CUDA_R_16BF && cuda_on_cpu::machine().major < 8)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  const ValueType in = a_type == CUDA_R_16BF ? ValueType::bf16 : a_type == CUDA_R_16F ? ValueType::f16 : ValueType::f32;
  const ValueType out = c_type == a_type ? in : ValueType::f32;
  const float scale = *static_cast<const float*>(alpha) * (cuda_on_cpu::is_faulty("cublasGemmEx") ? 1.01f : 1);
  cuda_on_cpu::enqueue(handle->stream, [=, keep = *static_cast<const float*>(beta)] {
    for (int column = 0; column < n; ++column) {
      for (int row = 0; row < m; ++row) {
        float sum = 0;
        for (int i = 0; i < k; ++i) {
          sum += load_value(a, in, a_plain ? row + i * lda : i + row * lda) *
                 load_value(b, in, b_plain ? i + column * ldb : column + i * ldb);
        }
        const int at = row + column * ldc;
        store_value(c, out, at, scale * sum + (keep != 0 ? keep * load_value(c, out, at) : 0));
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

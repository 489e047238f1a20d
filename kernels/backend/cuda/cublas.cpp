#include "kernels/backend/cuda/cublas.h"

#include "kernels/backend/cuda/shared_library.h"
#include "kernels/base/error.h"

namespace holdfast::kernels {
namespace {

// The library's own function, which its header overloads.
using GemmEx = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                                  const void*, cudaDataType, int, const void*, cudaDataType, int, const void*, void*,
                                  cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t);
static_assert(std::is_pointer_v<decltype(static_cast<GemmEx>(::cublasGemmEx))>);

struct Api {
  SharedLibrary library{fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR), "HOLDFAST_CUBLAS", HOLDFAST_CUBLAS_FOLDER};
  HF_IMPORT(cublasCreate_v2);
  HF_IMPORT(cublasDestroy_v2);
  HF_IMPORT(cublasGetProperty);
  HF_IMPORT(cublasGetStatusString);
  HF_IMPORT(cublasSetMathMode);
  HF_IMPORT(cublasSetStream_v2);
  HF_IMPORT(cublasSetWorkspace_v2);
  const GemmEx cublasGemmEx = library.find<GemmEx>("cublasGemmEx");
};

const Api& api() {
  static const Api loaded;
  return loaded;
}

void check(cublasStatus_t status, const char* doing) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    fail(ErrorKind::device, "cuBLAS failed while {}: {}", doing, api().cublasGetStatusString(status));
  }
}

}  // namespace

std::string cublas_version() {
  const auto part = [](libraryPropertyType which) {
    int value = 0;
    check(api().cublasGetProperty(which, &value), "reading its version");
    return value;
  };
  return fmt::format("{}.{}.{}", part(MAJOR_VERSION), part(MINOR_VERSION), part(PATCH_LEVEL));
}

Cublas::Cublas(cudaStream_t stream) {
  cublasHandle_t handle = nullptr;
  check(api().cublasCreate_v2(&handle), "starting");
  handle_ = {handle, api().cublasDestroy_v2};
  check(api().cublasSetStream_v2(handle, stream), "taking the stream");
  // By default it may add the parts of a long sum in the result's type, which can be bf16.
  check(api().cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), "asking for fp32 sums");
}

// Given none, cuBLAS would allocate one inside each captured graph. Its manual asks for 32 MB for the tensor cores from
// Hopper on, and otherwise for 4.
size_t Cublas::workspace_bytes(const Dense& dense) { return dense.dtype == DType::bf16 ? 32 << 20 : 4 << 20; }

void Cublas::multiply(const Dense& dense, std::byte* workspace) const {
  const auto type = [](DType dtype) { return dtype == DType::bf16 ? CUDA_R_16BF : CUDA_R_32F; };
  multiply(dense, type(dense.dtype), type(dense.c_dtype), workspace);
}

void Cublas::multiply_fp16(const Dense& dense, std::byte* workspace) const {
  multiply(dense, CUDA_R_16F, CUDA_R_16F, workspace);
}

// cuBLAS is column-major, where our c = a b reads c^T = b^T a^T.
void Cublas::multiply(const Dense& dense, cudaDataType factors, cudaDataType result, std::byte* workspace) const {
  const auto operation = [](bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
  const float one = 1, zero = 0;
  check(api().cublasSetWorkspace_v2(handle_.get(), workspace, workspace_bytes(dense)), "taking its workspace");
  check(api().cublasGemmEx(handle_.get(), operation(dense.b_transposed), operation(dense.a_transposed), dense.n,
                           dense.m, dense.k, &one, dense.b, factors, dense.b_transposed ? dense.k : dense.n, dense.a,
                           factors, dense.a_transposed ? dense.m : dense.k, &zero, dense.c, result, dense.n,
                           CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
        "multiplying");
}

}  // namespace holdfast::kernels

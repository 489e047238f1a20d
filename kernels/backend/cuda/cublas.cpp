#include "kernels/backend/cuda/cublas.h"

#include "kernels/backend/cuda/shared_library.h"
#include "kernels/base/error.h"

namespace holdfast::kernels {
namespace {

// Given none, cuBLAS would allocate one inside each captured graph. The heads are small, so this is ample.
constexpr size_t kWorkspaceBytes = 4 << 20;

struct Api {
  SharedLibrary library{fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR), "HOLDFAST_CUBLAS", HOLDFAST_CUBLAS_FOLDER};
  HF_IMPORT(cublasCreate_v2);
  HF_IMPORT(cublasDestroy_v2);
  HF_IMPORT(cublasGetProperty);
  HF_IMPORT(cublasGetStatusString);
  HF_IMPORT(cublasSetStream_v2);
  HF_IMPORT(cublasSetWorkspace_v2);
  HF_IMPORT(cublasSgemm_v2);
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
}

// cuBLAS is column-major, where our c = a b reads c^T = b^T a^T.
void Cublas::multiply(const Matmul& matmul, std::byte* workspace) const {
  const auto operation = [](bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
  const float one = 1, zero = 0;
  check(api().cublasSetWorkspace_v2(handle_.get(), workspace, kWorkspaceBytes), "taking its workspace");
  check(api().cublasSgemm_v2(handle_.get(), operation(matmul.b_transposed), operation(matmul.a_transposed), matmul.n,
                             matmul.m, matmul.k, &one, matmul.b, matmul.b_transposed ? matmul.k : matmul.n, matmul.a,
                             matmul.a_transposed ? matmul.m : matmul.k, &zero, matmul.c, matmul.n),
        "multiplying");
}

size_t prepare(Cuda& /*cuda*/, const Matmul& /*matmul*/) { return kWorkspaceBytes; }
void run(Cuda& cuda, const Matmul& matmul) { cuda.cublas().multiply(matmul, cuda.workspace); }

}  // namespace holdfast::kernels

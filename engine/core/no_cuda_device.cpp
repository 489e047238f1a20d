// Takes the place of cuda_device.cpp in a build without the CUDA toolkit.
#include "engine/core/device.h"
#include "kernels/base/error.h"

namespace holdfast {

constexpr const char* kReason = "this build has no CUDA back end, which needs nvcc and cuDNN's headers";

std::unique_ptr<Device> open_cuda(int /*ordinal*/) { throw Error(ErrorKind::device, kReason); }

std::unique_ptr<Device> open_untuned_cuda(int ordinal) { return open_cuda(ordinal); }

std::unique_ptr<Device> borrow_cuda(int /*ordinal*/, void* /*stream*/) { throw Error(ErrorKind::device, kReason); }

std::vector<std::string> describe_cuda() { return {fmt::format("cuda: unavailable ({})", kReason)}; }

}  // namespace holdfast

// Chooses the CPU's algorithm for a convolution. The choice is a fixed function of shape and instruction set, never of
// a timing, so that a run repeats bit for bit.
#include <fmt/core.h>

#include "kernels/convolution.h"
#include "kernels/cpu/cpu.h"
#include "kernels/cpu/direct_convolution.h"
#include "kernels/cpu/onednn.h"

namespace holdfast::kernels {
namespace {

bool uses_onednn(const Cpu& cpu, const ConvolutionShape& shape) {
  return shape.dtype == DType::bf16 ? cpu.has_bf16() : cpu.onednn() != nullptr;
}

}  // namespace

std::string name_of(const ConvolutionTask& task) {
  constexpr const char* kPasses[] = {"forward", "data_gradient", "weight_gradient"};
  const ConvolutionShape& shape = task.shape;
  return fmt::format("{}-{}-{}x{}x{}x{}-to-{}-k{}-s{}", kPasses[static_cast<int>(task.pass)], name_of(shape.dtype),
                     shape.batch, shape.height, shape.width, shape.in_channels, shape.out_channels, shape.kernel,
                     shape.stride);
}

size_t prepare(Cpu& cpu, const Convolution& convolution) {
  if (uses_onednn(cpu, convolution.task.shape)) return cpu.onednn()->prepare(convolution.task);
  return direct_workspace_bytes(cpu, convolution.task);
}

void run(Cpu& cpu, const Convolution& convolution) {
  if (uses_onednn(cpu, convolution.task.shape)) return cpu.onednn()->run(convolution, cpu.workspace);
  run_direct(cpu, convolution);
}

}  // namespace holdfast::kernels

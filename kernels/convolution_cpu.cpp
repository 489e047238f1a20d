// Chooses the CPU's algorithm for a convolution. The choice is a fixed function of shape and instruction set, never of
// a timing, so that a run repeats bit for bit.
#include <fmt/core.h>

#include "kernels/convolution.h"
#include "kernels/cpu/cpu.h"
#include "kernels/cpu/direct_convolution.h"
#include "kernels/cpu/onednn.h"
#include "kernels/cpu/winograd.h"

namespace holdfast::kernels {
namespace {

enum class Algorithm { winograd, onednn, direct };

Algorithm algorithm_for(const Cpu& cpu, const ConvolutionShape& shape) {
  // Winograd multiplies in fp32. Against bf16 instructions only its larger saving wins, and against AMX neither.
  const bool native_bf16 = shape.dtype == DType::bf16 && cpu.has_bf16();
  if (native_bf16 && (shape.stride > 1 || cpu.onednn()->has_amx())) return Algorithm::onednn;
  if (suits_winograd(shape)) return Algorithm::winograd;
  return cpu.onednn() != nullptr && (shape.dtype == DType::f32 || native_bf16) ? Algorithm::onednn : Algorithm::direct;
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
  const Algorithm algorithm = algorithm_for(cpu, convolution.task.shape);
  if (algorithm == Algorithm::winograd) return winograd_workspace_bytes(cpu, convolution.task);
  if (algorithm == Algorithm::onednn) return cpu.onednn()->prepare(convolution.task);
  return direct_workspace_bytes(cpu, convolution.task);
}

void run(Cpu& cpu, const Convolution& convolution) {
  const Algorithm algorithm = algorithm_for(cpu, convolution.task.shape);
  if (algorithm == Algorithm::winograd) return run_winograd(cpu, convolution);
  if (algorithm == Algorithm::onednn) return cpu.onednn()->run(convolution, cpu.workspace);
  run_direct(cpu, convolution);
}

}  // namespace holdfast::kernels

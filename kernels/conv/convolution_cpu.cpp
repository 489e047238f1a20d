// Chooses the CPU's algorithm for a convolution. The choice is a fixed function of shape and instruction set, never of
// a timing, so that a run repeats bit for bit.
#include "kernels/backend/cpu/cpu.h"
#include "kernels/base/format.h"
#include "kernels/conv/convolution.h"
#include "kernels/conv/direct_convolution.h"
#include "kernels/conv/onednn.h"
#include "kernels/conv/small_map_convolution.h"
#include "kernels/conv/winograd.h"

namespace holdfast::kernels {
namespace {

struct Algorithm {
  size_t (*prepare)(const Cpu&, const ConvolutionTask&);
  void (*run)(Cpu&, const Convolution&);
};

constexpr Algorithm kDirect{direct_workspace_bytes, run_direct};
constexpr Algorithm kSmallMap{small_map_workspace_bytes, run_small_map};
constexpr Algorithm kWinograd{winograd_workspace_bytes, run_winograd};
constexpr Algorithm kOneDnn{
    [](const Cpu& cpu, const ConvolutionTask& task) { return cpu.onednn()->prepare(task); },
    [](Cpu& cpu, const Convolution& convolution) { cpu.onednn()->run(convolution, cpu.workspace); }};

// From timings of ResNet-18's layers on Zen 5, at widths 16 and 64. Our own algorithms multiply in fp32.
Algorithm algorithm_for(const Cpu& cpu, const ConvolutionTask& task) {
  const ConvolutionShape& shape = task.shape;
  const bool winograd = suits_winograd(shape);
  if (has_few_pixels(task)) return kDirect;
  if (is_small_map(shape)) return kSmallMap;
  // oneDNN takes some milliseconds to generate the code for a shape, which a tiny layer would never repay.
  if (!winograd && shape.y_size() * shape.patch_size() < 2'000'000) return kDirect;
  if (shape.dtype == DType::bf16 && cpu.has_bf16()) {
    if (cpu.onednn()->has_amx()) return kOneDnn;
    // bf16 instructions double the rate, which Winograd beats with stride 1. oneDNN's gradient of strided filters gains
    // nothing from them.
    const bool strided_filters = shape.stride > 1 && task.pass == ConvolutionPass::weight_gradient;
    if (winograd && (shape.stride == 1 || strided_filters)) return kWinograd;
    return strided_filters && shape.in_channels > 3 && shape.kernel > 1 ? kDirect : kOneDnn;
  }
  if (winograd) return kWinograd;
  // oneDNN needs no patches, which counts where the channels are few.
  return shape.dtype == DType::f32 && cpu.onednn() != nullptr && shape.in_channels < 64 ? kOneDnn : kDirect;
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
  return algorithm_for(cpu, convolution.task).prepare(cpu, convolution.task);
}

void run(Cpu& cpu, const Convolution& convolution) { algorithm_for(cpu, convolution.task).run(cpu, convolution); }

}  // namespace holdfast::kernels

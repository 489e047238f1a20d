#include "kernels/backend/cpu/cpu.h"
#include "kernels/conv/folded.h"

namespace holdfast::kernels {
namespace {

void finish_bf16(const Cpu& cpu, const FoldedConvolution& kernel) {
  const int channels = kernel.shape.out_channels;
  cpu.for_ranges(kernel.shape.out_pixels(), channels, [&]<class S>(S, Range pixels) {
    const FoldedConvolution local = kernel;  // a copy that no store can alias stays in registers
    for (int64_t at = pixels.begin * channels; at < pixels.end * channels; at += channels) {
      for (int c = 0; c < channels; c += S::kLanes)
        finish<S, Bf16>(local, at + c, c, S::load(static_cast<const Bf16*>(local.y) + at + c));
    }
  });
}

}  // namespace

size_t prepare(Cpu& cpu, const FoldedConvolution& kernel) {
  if (kernel.shape.dtype != DType::f32) return prepare(cpu, kernel.convolution());
  return suits_folded_winograd(kernel.shape) ? folded_winograd_workspace_bytes(cpu, kernel.shape)
                                             : folded_direct_workspace_bytes(kernel.shape);
}

void run(Cpu& cpu, const FoldedConvolution& kernel) {
  if (kernel.shape.dtype != DType::f32) {
    run(cpu, kernel.convolution());
    finish_bf16(cpu, kernel);
  } else if (suits_folded_winograd(kernel.shape)) {
    run_folded_winograd(cpu, kernel);
  } else {
    run_folded_direct(cpu, kernel);
  }
}

}  // namespace holdfast::kernels

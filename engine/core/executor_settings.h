#pragma once

namespace holdfast {

struct ExecutorSettings {
  bool graphs = true;
  bool isolate_temporaries = false;  // see Program::run_isolated

  // The forms that a step takes on a GPU. Each has a switch, so that a card can show which side wins.
  bool side_streams = true;        // engine/core/schedule.h
  bool single_kernel_norm = true;  // kernels/norm/batch_norm_grid.h
  bool fused_heads = true;         // engine/core/fusion.h
  bool fused_cast = true;          // engine/core/bf16_copy.h
  bool fused_skip = true;          // a convolution's data gradient adds to the gradient that is already there
  bool fused_prediction = true;    // kernels/conv/convolution_folded.h
};

}  // namespace holdfast

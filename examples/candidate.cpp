// Your own kernel, checked and timed beside holdfast's:
//
//   holdfast bench losses --device cpu --kernel logit-mse --candidate examples/candidate.cpp
//
// docs/benchmarking.md lists each kernel's axes, inputs and outputs. This one takes fp32 only.
#include <cstdint>

// loss = mean (z - target)^2, and dz = dloss/dz.
extern "C" void candidate(const void* const* inputs, void* const* outputs, const double* axes, int is_bf16,
                          void* /*workspace*/, void* /*stream*/) {
  if (is_bf16 != 0) return;
  const auto rows = static_cast<int64_t>(axes[0]), dim = static_cast<int64_t>(axes[1]);
  const auto *z = static_cast<const float*>(inputs[0]), *target = static_cast<const float*>(inputs[1]);
  auto *loss = static_cast<float*>(outputs[0]), *dz = static_cast<float*>(outputs[1]);

  const float share = 1 / static_cast<float>(rows * dim);
  double total = 0;
#pragma omp parallel for reduction(+ : total) if (rows * dim > 16384)
  for (int64_t row = 0; row < rows; ++row) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = row * dim; i < (row + 1) * dim; ++i) {
      const float difference = z[i] - target[i];
      sum += difference * difference;
      dz[i] = 2 * share * difference;
    }
    total += sum;
  }
  *loss = static_cast<float>(total * share);
}

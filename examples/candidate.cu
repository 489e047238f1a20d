// Your own CUDA kernel, checked and timed beside holdfast's:
//
//   holdfast bench losses --device cuda --kernel logit-mse --candidate examples/candidate.cu
//
// Launch on `stream`, and neither allocate nor wait: the launches are captured in a graph. This one takes fp32 only.
#ifdef __CUDACC__  // the linter reads this file as C++
#include <cstdint>

constexpr int kBlocks = 1024, kThreads = 256;

__device__ float block_sum(float value) {
  __shared__ float sums[kThreads];
  sums[threadIdx.x] = value;
  for (int half = kThreads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  return sums[threadIdx.x];  // the whole sum, for thread 0
}

__global__ void squared_errors(int64_t count, const float* z, const float* target, float* dz, float* parts) {
  const float share = 1.0f / count;
  float sum = 0;
  for (int64_t i = blockIdx.x * kThreads + threadIdx.x; i < count; i += kBlocks * kThreads) {
    const float difference = z[i] - target[i];
    sum += difference * difference;
    dz[i] = 2 * share * difference;
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) parts[blockIdx.x] = sum * share;
}

__global__ void add_parts(const float* parts, float* loss) {
  float sum = 0;
  for (int i = threadIdx.x; i < kBlocks; i += kThreads) sum += parts[i];
  sum = block_sum(sum);
  if (threadIdx.x == 0) *loss = sum;
}

extern "C" size_t candidate_workspace_bytes(const double* /*axes*/) { return kBlocks * sizeof(float); }

extern "C" void candidate(const void* const* inputs, void* const* outputs, const double* axes, int is_bf16,
                          void* workspace, cudaStream_t stream) {
  if (is_bf16 != 0) return;
  auto* parts = static_cast<float*>(workspace);
  squared_errors<<<kBlocks, kThreads, 0, stream>>>(
      static_cast<int64_t>(axes[0] * axes[1]), static_cast<const float*>(inputs[0]),
      static_cast<const float*>(inputs[1]), static_cast<float*>(outputs[1]), parts);
  add_parts<<<1, kThreads, 0, stream>>>(parts, static_cast<float*>(outputs[0]));
}
#endif

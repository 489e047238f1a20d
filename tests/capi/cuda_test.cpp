// The losses on device pointers and a stream of the caller's, against the same calls on the host.
#define DOCTEST_CONFIG_IMPLEMENT
#include <cuda_runtime_api.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>

#include "tests/capi/support.h"

namespace holdfast::testing {
namespace {

constexpr int kColumns = 12;
constexpr size_t kOutputs = 3;  // the first fields of a block

// One block holds a call's arrays. They start at odd floats, as slices of a caller's tensors may.
enum Field { loss, dz, dz2, z, other, labels, end };

size_t start_of(size_t field, int rows) { return 1 + field * rows * kColumns; }

holdfast_status call(int which, holdfast_losses* losses, int rows, float* block) {
  const auto at = [&](Field field) { return block + start_of(field, rows); };
  const auto* classes = reinterpret_cast<const int32_t*>(at(labels));
  constexpr int kFp32 = HOLDFAST_FP32;
  switch (which) {
    case 0:
      return holdfast_contrastive_loss(losses, kFp32, rows, kColumns, at(z), classes, 0.5, at(loss), at(dz));
    case 1:
      return holdfast_discrepancy_loss(losses, kFp32, rows, kColumns, at(z), at(other), at(loss), at(dz), at(dz2));
    case 2:
      return holdfast_kl_loss(losses, kFp32, rows, kColumns, at(z), at(other), 2, at(loss), at(dz));
    default:
      return holdfast_mse_loss(losses, kFp32, rows, kColumns, at(z), at(other), at(loss), at(dz));
  }
}

std::vector<float> random_block(int rows) {
  std::vector<float> block;
  for (const uint8_t byte : noise(start_of(end, rows), rows)) block.push_back(byte / 64.0f - 2);
  std::fill_n(block.begin(), start_of(kOutputs, rows), 0.0f);
  block[start_of(loss, rows)] = NAN;
  for (int32_t row = 0, label = 0; row < rows; label = ++row % 3) {
    std::memcpy(&block[start_of(labels, rows) + row], &label, sizeof label);
  }
  return block;
}

TEST_CASE("each loss takes its turn on the caller's stream") {
  cudaStream_t stream = nullptr;
  REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
  holdfast_losses *on_cpu = nullptr, *on_gpu = nullptr;
  REQUIRE_OK(holdfast_losses_on_cpu(1, &on_cpu));
  REQUIRE_OK(holdfast_losses_on_cuda(0, stream, &on_gpu));

  for (const int rows : {1, 9, 150}) {
    for (int which = 0; which < 4; ++which) {
      std::vector<float> expected = random_block(rows), found = expected;
      REQUIRE_OK(call(which, on_cpu, rows, expected.data()));

      const size_t bytes = found.size() * sizeof(float);
      void* block = nullptr;
      REQUIRE(cudaMalloc(&block, bytes) == cudaSuccess);
      REQUIRE(cudaMemcpyAsync(block, found.data(), bytes, cudaMemcpyHostToDevice, stream) == cudaSuccess);
      REQUIRE_OK(call(which, on_gpu, rows, static_cast<float*>(block)));
      REQUIRE(cudaMemcpyAsync(found.data(), block, bytes, cudaMemcpyDeviceToHost, stream) == cudaSuccess);
      REQUIRE(cudaStreamSynchronize(stream) == cudaSuccess);
      cudaFree(block);

      for (size_t field = 0; field < kOutputs; ++field) {
        double error = 0, size = 0;
        for (size_t i = start_of(field, rows); i < start_of(field + 1, rows); ++i) {
          error += std::abs(found[i] - expected[i]);
          size += std::abs(expected[i]);
        }
        CHECK_MESSAGE(error <= 1e-4 * size, "loss ", which, ", ", rows, " rows, output ", field);
      }
    }
  }
  holdfast_losses_destroy(on_cpu);
  holdfast_losses_destroy(on_gpu);
  CHECK(cudaStreamDestroy(stream) == cudaSuccess);
}

}  // namespace
}  // namespace holdfast::testing

int main(int argc, char** argv) {
  if (int cards = 0; cudaGetDeviceCount(&cards) != cudaSuccess || cards == 0) {
    std::puts("skipped: there is no GPU");
    return 77;
  }
  return doctest::Context(argc, argv).run();
}

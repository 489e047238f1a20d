#include "bench/kernels/ceilings.h"

#include <unistd.h>

#include "bench/kernels/peak.h"
#include "bench/timing.h"
#include "engine/core/emit.h"
#include "engine/ops/math.h"

namespace holdfast::kernels {

void run(Cpu& cpu, const PeakArithmetic& kernel) {
  cpu.in_parallel(cpu.threads(), [&]<class S>(S, int thread) {
    constexpr int kChains = S::kRegisters * 3 / 4;  // independent sums, to hide the latency
    const float small = 1 / static_cast<float>(kernel.rounds + 1);
    typename S::Floats sums[kChains] = {};
    HF_UNROLL for (int i = 0; i < kChains; ++i) sums[i] += static_cast<float>(i);
    for (int round = 0; round < kernel.rounds; ++round) {
      HF_UNROLL for (auto& sum : sums) sum = sum * small + 1;
    }
    HF_UNROLL for (int i = 1; i < kChains; ++i) sums[0] += sums[i];
    [[maybe_unused]] const volatile typename S::Floats used = sums[0];
    if (thread == 0) *kernel.flops = 2.0f * kChains * S::kLanes * kernel.rounds * cpu.threads();
  });
}

}  // namespace holdfast::kernels

namespace holdfast::bench {
namespace {

constexpr int kSamples = 7;

Buffer beyond_the_caches(Device& device) {
  int64_t bytes = int64_t{256} << 20;
#ifdef _SC_LEVEL3_CACHE_SIZE
  if (!device.info().is_gpu) bytes = std::clamp<int64_t>(2 * sysconf(_SC_LEVEL3_CACHE_SIZE), bytes, 4 * bytes);
#endif
  return {device, {bytes / 4}, DType::f32, {"the measure of bandwidth", "use --ceilings off and --cache warm"}};
}

}  // namespace

LargeCopy::LargeCopy(Device& device)
    : from_(beyond_the_caches(device)), to_(beyond_the_caches(device)), executor_(device) {}

void LargeCopy::run() {
  Step& step = executor_.begin();
  assign(step.tensor(to_), step.tensor(from_));
  executor_.submit();
  executor_.device().synchronize();
}

double LargeCopy::bytes_per_second() {
  const Timing timing = time_repetitions(kSamples, [&](int) { run(); });
  return 2e3 * static_cast<double>(from_.bytes()) / timing.low_ms;
}

double peak_flops(Device& device, DType dtype) {
  constexpr double kLongEnoughMs = 10;
  for (int rounds = 1;; rounds *= 4) {
    Executor executor(device);
    double flops = 0;
    const Timing timing = time_repetitions(kSamples, [&](int) {
      Step& step = executor.begin();
      const Tensor count = step.output({});
      emit(step, kernels::PeakArithmetic{dtype, rounds, count.out()});
      executor.submit();
      flops = executor.collect()[0];
    });
    if (timing.low_ms >= kLongEnoughMs || rounds >= 1 << 28) return 1e3 * flops / timing.low_ms;
  }
}

}  // namespace holdfast::bench

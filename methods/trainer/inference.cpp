#include "methods/trainer/inference.h"

#include <bit>

#include "engine/ops/math.h"

namespace holdfast {

int64_t Inference::batch_rows(const DeviceInfo& device, const Graph& network, ImageSize size) {
  const int64_t values = device.is_gpu ? 32 << 20 : int64_t{1 << 20} * device.threads;
  return static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>(values / network.largest_map(size.height, size.width), 4, 1024)));
}

void Inference::for_each_logits(std::span<const int32_t> rows, int64_t batch_rows, const TakeLogits& take) const {
  const auto forward = [&](const Batch& batch) {
    return network.forward(Statistics::running, pipeline.unaugmented(batch))[0].z1;
  };
  holdfast::for_each_logits(executor, images, rows, batch_rows, network.architecture().outputs, forward,
                            [&](size_t i, std::span<const float> logits) { take(i, logits.first(ranked_outputs)); });
}

void for_each_logits(Executor& executor, const ImageStore& images, std::span<const int32_t> rows, int64_t batch_rows,
                     size_t outputs, const std::function<Tensor(const Batch&)>& forward, const TakeLogits& take) {
  size_t taken = 0;
  const auto collect = [&] {
    for (auto logits = executor.collect(); !logits.empty() && taken < rows.size(); logits = logits.subspan(outputs)) {
      take(taken++, logits.first(outputs));
    }
  };

  std::vector<int32_t> batch;
  for (size_t first = 0; first < rows.size(); first += batch_rows) {
    const auto some = rows.subspan(first, std::min<size_t>(batch_rows, rows.size() - first));
    batch.assign(some.begin(), some.end());
    // On a GPU every new batch size has its convolutions tuned, which costs far more than some idle rows.
    if (executor.device().info().is_gpu)
      batch.resize(std::min<size_t>(batch_rows, std::bit_ceil(rows.size())), some.back());
    if (executor.uncollected() == Executor::kDepth) collect();
    Step& step = executor.begin();
    const Tensor logits = forward(images.batch(step, batch));
    assign(step.output(logits.shape()), logits);
    executor.submit();
  }
  while (executor.uncollected() > 0) collect();
}

}  // namespace holdfast

// Running a network on un-augmented images with its running statistics. It changes no state.
#pragma once

#include "data/loader/image_pipeline.h"
#include "engine/core/executor.h"
#include "engine/models/model.h"

namespace holdfast {

using TakeLogits = std::function<void(size_t, std::span<const float>)>;

// take(i, logits) for each rows[i], in order. forward(batch) describes the network, which has `outputs` logits.
void for_each_logits(Executor& executor, const ImageStore& images, std::span<const int32_t> rows, int64_t batch_rows,
                     size_t outputs, const std::function<Tensor(const Batch&)>& forward, const TakeLogits& take);

struct Inference {
  Executor& executor;
  const Model& network;
  const ImagePipeline& pipeline;
  const ImageStore& images;
  size_t ranked_outputs;  // the first so many compete for an image

  // As many rows as keep the device busy while their maps stay in cache.
  static int64_t batch_rows(const DeviceInfo& device, const Graph& network, ImageSize size);

  // take(i, the first head's logits) for each rows[i], in order. Only the ranked outputs are given.
  void for_each_logits(std::span<const int32_t> rows, int64_t batch_rows, const TakeLogits& take) const;
};

// The first of the largest.
inline int argmax(std::span<const float> logits) {
  return static_cast<int>(std::max_element(logits.begin(), logits.end()) - logits.begin());
}

}  // namespace holdfast

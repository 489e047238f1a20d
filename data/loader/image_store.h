// A data set's images where steps can read them: resident on the device as bytes, or streamed through each step's
// pinned input where they would crowd it.
#pragma once

#include "data/dataset.h"
#include "engine/core/step.h"

namespace holdfast {

// Some rows of a tensor of 8-bit images. `rows` and `labels` are inputs of the step, so the host can read them too.
struct Batch {
  std::string_view name;  // keys its random augmentation
  Tensor pixels, rows, labels;
  std::span<const int32_t> dataset_rows;  // if it is from a ImageStore; `rows` are not these where that streams

  int64_t size() const { return rows.size(); }
};

// The labels of one batch and then another, as an input of the step.
Tensor joined_labels(const Batch& first, const Batch& second);

class ImageStore {
 public:
  enum class Placement { automatic, streamed };

  // `data` must outlive it. Stores of the same pixels on the same GPU share one copy.
  ImageStore(Device& device, const Dataset& data, Placement placement = Placement::automatic);

  const Dataset& data() const { return data_; }
  bool is_streamed() const { return !resident_.exists(); }
  Batch batch(Step& step, std::span<const int32_t> rows) const;

 private:
  const Dataset& data_;
  std::shared_ptr<const Buffer> uploaded_;
  Buffer resident_;
};

}  // namespace holdfast

#include "data/device/picture_store.h"

namespace holdfast {

Tensor joined_labels(const Batch& first, const Batch& second) {
  Step& step = first.labels.step();
  return step.input<int32_t>(first.size() + second.size(), [&](int64_t i) {
    return i < first.size() ? step.host_values<int32_t>(first.labels)[i]
                            : step.host_values<int32_t>(second.labels)[i - first.size()];
  });
}

PictureStore::PictureStore(Device& device, const Dataset& data, Placement placement) : data_(data) {
  if (placement == Placement::streamed) return;
  const Shape shape{data.rows(), data.size.height, data.size.width, 3};
  if (!device.info().is_gpu) {
    resident_ = Buffer::borrow(device, shape, DType::u8, const_cast<std::byte*>(data.pixels.get()));
  } else if (static_cast<size_t>(shape.size()) <= device.free_memory() / 3) {  // the steps need the rest more
    resident_ = Buffer(device, shape, DType::u8, {"the pictures", "use --pictures streamed"});
    resident_.upload({data.pixels.get(), resident_.bytes()});
  }
}

Batch PictureStore::batch(Step& step, std::span<const int32_t> rows) const {
  const int64_t count = std::ssize(rows);
  Batch batch{.name = "batch",
              .pixels = step.tensor(resident_),
              .rows = step.input<int32_t>(count, [&](int64_t i) { return is_streamed() ? i : rows[i]; }),
              .labels = step.input<int32_t>(count, [&](int64_t i) { return data_.labels[rows[i]]; })};
  if (is_streamed()) {
    batch.pixels = step.reserve_input({count, data_.size.height, data_.size.width, 3}, DType::u8);
    std::byte* next = step.host_values<std::byte>(batch.pixels).data();
    for (const int32_t row : rows) next = std::copy_n(data_.picture(row), data_.size.bytes(), next);
  }
  return batch;
}

}  // namespace holdfast

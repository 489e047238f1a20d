#include "data/loader/image_store.h"

#include <mutex>

namespace holdfast {
namespace {

// Null if they would crowd the device. The pixels outlive their copy, so their address identifies them.
std::shared_ptr<const Buffer> upload_once(Device& device, const std::byte* pixels, const Shape& shape) {
  static std::mutex mutex;
  static std::map<std::tuple<std::string, const std::byte*, int64_t>, std::weak_ptr<const Buffer>> copies;
  const std::lock_guard lock(mutex);
  std::erase_if(copies, [](const auto& copy) { return copy.second.expired(); });
  std::weak_ptr<const Buffer>& known = copies[{device.info().name, pixels, shape.size()}];
  if (auto copy = known.lock()) return copy;
  if (static_cast<size_t>(shape.size()) > device.free_memory() / 3) return nullptr;  // the steps need the rest more
  const auto copy =
      std::make_shared<Buffer>(device, shape, DType::u8, MemoryPurpose{"the images", "use --pictures streamed"});
  copy->upload({pixels, copy->bytes()});
  known = copy;
  return copy;
}

}  // namespace

Tensor joined_labels(const Batch& first, const Batch& second) {
  Step& step = first.labels.step();
  return step.input<int32_t>(first.size() + second.size(), [&](int64_t i) {
    return i < first.size() ? step.host_values<int32_t>(first.labels)[i]
                            : step.host_values<int32_t>(second.labels)[i - first.size()];
  });
}

ImageStore::ImageStore(Device& device, const Dataset& data, Placement placement) : data_(data) {
  if (placement == Placement::streamed) return;
  const Shape shape{data.rows(), data.size.height, data.size.width, 3};
  if (!device.info().is_gpu) {
    resident_ = Buffer::borrow(device, shape, DType::u8, const_cast<std::byte*>(data.pixels.get()));
    return;
  }
  uploaded_ = upload_once(device, data.pixels.get(), shape);
  if (uploaded_) resident_ = Buffer::borrow(device, shape, DType::u8, uploaded_->memory());
}

Batch ImageStore::batch(Step& step, std::span<const int32_t> rows) const {
  const int64_t count = std::ssize(rows);
  Batch batch{.name = "batch",
              .pixels = step.tensor(resident_),
              .rows = step.input<int32_t>(count, [&](int64_t i) { return is_streamed() ? i : rows[i]; }),
              .labels = step.input<int32_t>(count, [&](int64_t i) { return data_.labels[rows[i]]; }),
              .dataset_rows = rows};
  if (is_streamed()) {
    batch.pixels = step.reserve_input({count, data_.size.height, data_.size.width, 3}, DType::u8);
    std::byte* next = step.host_values<std::byte>(batch.pixels).data();
    for (const int32_t row : rows) next = std::copy_n(data_.image(row), data_.size.bytes(), next);
  }
  return batch;
}

}  // namespace holdfast

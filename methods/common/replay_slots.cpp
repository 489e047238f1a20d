#include "methods/common/replay_slots.h"

#include "engine/ops/plain.h"

namespace holdfast {
namespace {

constexpr MemoryPurpose kPurpose{"the replay memory", "lower --buffer-size or --image-size"};

Tensor feed(Step& step, std::span<const int32_t> slots) {
  return step.input<int32_t>(std::ssize(slots), [&](int64_t i) { return slots[i]; });
}

}  // namespace

ReplaySlots::ReplaySlots(Context& context, int capacity, const Architecture& network) : context_(context) {
  const ImageSize size = context.data().size;
  pixels_ = Buffer(context.device(), {capacity, size.height, size.width, 3}, DType::u8, kPurpose);
  if (network.heads > 0) z1_ = Buffer(context.device(), {capacity, network.outputs}, DType::f32, kPurpose);
  if (network.heads > 1) z2_ = Buffer(context.device(), z1_.shape(), DType::f32, kPurpose);
  labels_.resize(capacity);
}

Replay ReplaySlots::read(Step& step, std::string_view name, std::span<const int32_t> slots) const {
  const Tensor rows = feed(step, slots);
  const Tensor labels = step.input<int32_t>(rows.size(), [&](int64_t i) { return labels_[slots[i]]; });
  const auto logits = [&](const Buffer& stored) {
    return stored.exists() ? take_rows(step.tensor(stored), rows) : Tensor();
  };
  return {{name, step.tensor(pixels_), rows, labels}, logits(z1_), logits(z2_)};
}

Replay ReplaySlots::draw(Step& step, std::string_view name, std::span<int32_t> filled, int count) const {
  const int64_t rows = context_.usable_rows(std::min<int64_t>(count, std::ssize(filled)), std::max(count, 1));
  context_.random("draw", name).choose(filled, rows);
  return read(step, name, filled.first(rows));
}

void ReplaySlots::write_pictures(std::span<const int32_t> slots, const Batch& batch) {
  Step& step = batch.rows.step();
  put_rows(step.tensor(pixels_), feed(step, slots), batch.pixels, batch.rows);
  const auto labels = step.host_values<int32_t>(batch.labels);
  for (size_t i = 0; i < slots.size(); ++i) {
    if (slots[i] != kSkip) labels_[slots[i]] = labels[i];
  }
}

void ReplaySlots::write_logits(std::span<const int32_t> slots, const Outputs& outputs) {
  if (!z1_.exists()) return;
  Step& step = outputs.z1.step();
  const Tensor rows = feed(step, slots);
  put_rows(step.tensor(z1_), rows, outputs.z1);
  if (z2_.exists()) put_rows(step.tensor(z2_), rows, outputs.z2);
}

}  // namespace holdfast

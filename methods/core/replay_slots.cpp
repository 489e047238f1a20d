#include "methods/core/replay_slots.h"

#include <algorithm>

#include "engine/ops/math.h"

namespace holdfast {
namespace {

constexpr MemoryPurpose kPurpose{"the replay memory", "lower --buffer-size or --image-size"};

Tensor feed(Step& step, std::span<const int32_t> slots) {
  return step.input<int32_t>(std::ssize(slots), [&](int64_t i) { return slots[i]; });
}

// Gives the columns that a row lacks the lowest of its own logits.
void fill_new_columns(Buffer& logits, std::span<int32_t> columns) {
  const auto width = static_cast<int32_t>(logits.shape()[1]);
  if (std::ranges::count(columns, width) == std::ssize(columns)) return;
  std::vector<float> values = logits.download<float>();
  for (auto row = values.begin(); int32_t & own : columns) {
    std::fill(row + own, row + width, *std::min_element(row, row + own));
    own = width;
    row += width;
  }
  logits.upload(std::as_bytes(std::span(values)));
}

}  // namespace

ReplaySlots::ReplaySlots(Context& context, int capacity, const Architecture& network) : context_(context) {
  const ImageSize size = context.data().size;
  pixels_ = Buffer(context.device(), {capacity, size.height, size.width, 3}, DType::u8, kPurpose);
  if (network.heads > 0) z1_ = Buffer(context.device(), {capacity, network.outputs}, DType::f32, kPurpose);
  if (network.heads > 1) z2_ = Buffer(context.device(), z1_.shape(), DType::f32, kPurpose);
  labels_.resize(capacity);
  tasks_.resize(capacity, kUnused);
  epochs_.resize(capacity);
  versions_.resize(capacity);
  columns_.resize(capacity, context.outputs());
  in_use_.reserve(capacity);
  context.set_memory(*this);
}

void ReplaySlots::visit_state(State& state) {
  const size_t slots = labels_.size();
  const auto per_slot = [&](const std::string& name, std::vector<int32_t>& values, Range allowed) {
    state.numbers(name, values, allowed);
    state.require(values.size() == slots, name);
  };
  per_slot("memory/labels", labels_, {0, std::ssize(context_.data().classes)});
  per_slot("memory/domains", tasks_, {kUnused, std::ssize(context_.data().domains)});
  per_slot("memory/epochs", epochs_, {Position::kTaskEnd, INT32_MAX});
  per_slot("memory/columns", columns_, {1, context_.outputs() + 1});
  state.buffer("memory/pixels", pixels_);
  state.buffer("memory/z1", z1_);
  state.buffer("memory/z2", z2_);
  // With --tasks no later task shows the old classes, so only these logits keep a new class from taking their images.
  if (z1_.exists() && !context_.task().classes.empty()) fill_new_columns(z1_, columns_);
}

Replay ReplaySlots::read(Step& step, std::string_view name, std::span<const int32_t> slots) const {
  const Tensor rows = feed(step, slots);
  const Tensor labels = step.input<int32_t>(rows.size(), [&](int64_t i) { return labels_[slots[i]]; });
  const auto logits = [&](const Buffer& stored) {
    if (!stored.exists()) return Target();
    return Target(take_rows(step.tensor(stored), rows), [&](int64_t i) { return columns_[slots[i]]; });
  };
  return {{name, step.tensor(pixels_), rows, labels}, logits(z1_), logits(z2_)};
}

Replay ReplaySlots::draw(Step& step, std::string_view name, std::span<int32_t> filled, int count) const {
  const int64_t rows = context_.usable_rows(std::min<int64_t>(count, std::ssize(filled)), std::max(count, 1));
  context_.random("draw", name).choose(filled, rows);
  return read(step, name, filled.first(rows));
}

std::span<int32_t> ReplaySlots::in_use() {
  in_use_.clear();
  for (int32_t slot = 0; slot < capacity(); ++slot) {
    if (tasks_[slot] != kUnused) in_use_.push_back(slot);
  }
  return in_use_;
}

void ReplaySlots::store(std::span<const int32_t> slots, std::span<const int32_t> rows) {
  constexpr size_t kRowsPerCopy = 64;  // a streamed set passes through pinned memory
  for (size_t first = 0; first < slots.size(); first += kRowsPerCopy) {
    const size_t some = std::min(kRowsPerCopy, slots.size() - first);
    write_images(slots.subspan(first, some),
                 context_.images().batch(context_.begin_closing_step(), rows.subspan(first, some)));
    context_.executor().submit();
  }
}

void ReplaySlots::write_images(std::span<const int32_t> slots, const Batch& batch) {
  Step& step = batch.rows.step();
  put_rows(step.tensor(pixels_), feed(step, slots), batch.pixels, batch.rows);
  const auto labels = step.host_values<int32_t>(batch.labels);
  for (size_t i = 0; i < slots.size(); ++i) {
    if (slots[i] == kSkip) continue;
    labels_[slots[i]] = labels[i];
    tasks_[slots[i]] = context_.position().task;
    epochs_[slots[i]] = context_.position().epoch;
    ++versions_[slots[i]];
  }
}

void ReplaySlots::write_logits(std::span<const int32_t> slots, const Outputs& outputs) {
  if (!z1_.exists()) return;
  Step& step = outputs.z1.step();
  const Tensor rows = feed(step, slots);
  put_rows(step.tensor(z1_), rows, outputs.z1);
  if (z2_.exists()) put_rows(step.tensor(z2_), rows, outputs.z2);
  for (const int32_t slot : slots) {
    if (slot != kSkip) columns_[slot] = context_.outputs();
  }
}

}  // namespace holdfast

#include "methods/analysis/drift.h"

#include "methods/core/replay_slots.h"

namespace holdfast {
namespace {

constexpr size_t kFixedImages = 50;
constexpr int64_t kMostPending = 64;
constexpr MemoryPurpose kDriftPurpose{"measuring drift", "lower --buffer-size, or leave out --analyze"};

}  // namespace

DriftMeter::DriftMeter(Trainer& trainer, std::function<void(const Drift&)> take)
    : learner_(trainer.learner()), take_(std::move(take)), memory_(learner_.context().memory()) {
  if (memory_ != nullptr && memory_->capacity() == 0) memory_ = nullptr;
  if (memory_ == nullptr) copy_fixed_images(trainer.scenario());
  slot_count_ = memory_ != nullptr ? memory_->capacity() : fixed_.rows();

  // All chunks have one size and each slot one place, so there is one Program, and features repeat bit for bit.
  Device& device = learner_.context().device();
  const Model& network = learner_.method().working();
  const ImageSize size = learner_.context().data().size;
  const int64_t chunks = ceil_div(slot_count_, Inference::batch_rows(device.info(), network.graph(), size));
  if (chunks > 0) chunk_rows_ = ceil_div(slot_count_, chunks);
  versions_.resize(chunks * chunk_rows_);

  features_ = Buffer(device, {std::ssize(versions_), network.feature_count()}, DType::f32, kDriftPurpose);
  sums_ = Buffer(device, {kMostPending, 1}, DType::f32, kDriftPurpose);
}

void DriftMeter::copy_fixed_images(Scenario& scenario) {
  const auto pixels = std::make_shared<std::vector<std::byte>>();
  fixed_.size = scenario.tasks().size;
  scenario.for_each_test(learner_, [&](size_t, const ImageStore& images, std::span<const int32_t> rows) {
    const size_t count = pixels->empty() ? std::min(kFixedImages, rows.size()) : 0;
    for (size_t i = 0; i < count; ++i) {
      const int32_t row = rows[i * rows.size() / count];  // spread out, since they may be sorted by class
      pixels->insert(pixels->end(), images.data().image(row), images.data().image(row + 1));
      fixed_.labels.push_back(images.data().labels[row]);
    }
  });
  fixed_.pixels = {pixels, pixels->data()};
  if (!pixels->empty()) fixed_store_.emplace(learner_.context().device(), fixed_);
}

std::optional<uint32_t> DriftMeter::version_in(int64_t slot) const {
  if (slot >= slot_count_) return std::nullopt;
  if (memory_ == nullptr) return 0;
  if (memory_->tasks()[slot] == ReplaySlots::kUnused) return std::nullopt;
  return memory_->version(static_cast<int32_t>(slot));
}

void DriftMeter::before_batch() {
  if (!is_current_) pass(/*compare=*/false);
  is_current_ = true;
}

void DriftMeter::after_batch() {
  pending_.push_back({.step = learner_.position().steps - 1, .task = learner_.position().task});
  pass(/*compare=*/true);
  if (std::ssize(pending_) == kMostPending) collect();
}

void DriftMeter::task_done() {
  collect();
  is_current_ = false;  // a method may change its memory and its network between tasks
}

void DriftMeter::pass(bool compare) {
  for (int64_t first = 0; first < slot_count_; first += chunk_rows_) {
    bool has_images = false;
    for (int64_t slot = first; slot < first + chunk_rows_; ++slot) has_images |= version_in(slot).has_value();
    if (has_images) pass_over_chunk(first, compare);
  }
  for (int64_t slot = 0; slot < slot_count_; ++slot) versions_[slot] = version_in(slot);
}

void DriftMeter::pass_over_chunk(int64_t first_slot, bool compare) {
  Context& context = learner_.context();
  Step& step = context.executor().begin();
  std::vector<int32_t> slots(chunk_rows_);
  for (int64_t i = 0; i < chunk_rows_; ++i) slots[i] = static_cast<int32_t>(std::min(first_slot + i, slot_count_ - 1));
  const Tensor images = memory_ != nullptr ? context.pipeline().unaugmented(memory_->read(step, "drift", slots))
                                           : context.pipeline().unaugmented(fixed_store_->batch(step, slots));
  const auto [out] = learner_.method().working().forward(Statistics::running, images);

  const Tensor places = step.input<int32_t>(chunk_rows_, [&](int64_t i) { return first_slot + i; });
  if (compare) {
    const Tensor is_same_image = step.input<float>(chunk_rows_, [&](int64_t i) {
      const bool same = versions_[first_slot + i] && versions_[first_slot + i] == version_in(first_slot + i);
      pending_.back().images += same ? 1 : 0;
      return same;
    });
    const Tensor change =
        (out.features - take_rows(step.tensor(features_), places)) * is_same_image.reshape({chunk_rows_, 1});
    const Tensor row = step.input<int32_t>(1, [&](int64_t) { return pending_.size() - 1; });
    const Tensor total = take_rows(step.tensor(sums_), row) + sum(change * change);
    put_rows(step.tensor(sums_), row, total);
  }
  put_rows(step.tensor(features_), places, out.features);
  context.executor().submit();
}

void DriftMeter::collect() {
  const std::vector<float> sums = sums_.download<float>();
  const double channels = learner_.method().working().graph().feature_count();  // without the padding
  for (size_t i = 0; i < pending_.size(); ++i) {
    Drift& drift = pending_[i];
    drift.mean_square = sums[i] / (static_cast<double>(drift.images) * channels);
    if (drift.images > 0) take_(drift);
  }
  pending_.clear();
  sums_.clear();
}

}  // namespace holdfast

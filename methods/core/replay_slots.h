// The storage under a replay memory: slots of an un-augmented image, its label, and logits of up to two heads.
// Images and logits stay on the device. Which slot holds what is decided on the host, by the classes built on this.
#pragma once

#include "methods/core/context.h"

namespace holdfast {

struct Replay : Batch {
  Target z1, z2;  // as stored
};

// For a memory of images and labels alone.
inline const Architecture kNoLogits{.heads = 0};

class ReplaySlots {
 public:
  static constexpr int32_t kSkip = -1, kUnused = -1;

  // Stores as many heads' logits as `network` has.
  ReplaySlots(Context& context, int capacity, const Architecture& network);
  ReplaySlots(const ReplaySlots&) = delete;
  ReplaySlots& operator=(const ReplaySlots&) = delete;

  int capacity() const { return static_cast<int>(labels_.size()); }
  Replay read(Step& step, std::string_view name, std::span<const int32_t> slots) const;
  // min(count, their number) of these slots, uniformly without replacement. It reorders them.
  Replay draw(Step& step, std::string_view name, std::span<int32_t> filled, int count) const;
  // The same, of all that are in use.
  Replay draw(Step& step, std::string_view name, int count) { return draw(step, name, in_use(), count); }
  // In order. Good until the next call, or draw.
  std::span<int32_t> in_use();
  // At a task's end: the data's rows[i] goes to slots[i].
  void store(std::span<const int32_t> slots, std::span<const int32_t> rows);
  // Row i goes to slots[i], or nowhere for kSkip.
  void write_images(std::span<const int32_t> slots, const Batch& batch);
  void write_logits(std::span<const int32_t> slots, const Outputs& outputs);
  void release(int32_t slot) { tasks_[slot] = kUnused; }
  void visit_state(State& state);

  // Of each slot: its image's label, and the Position at which it entered. An empty slot's task is kUnused.
  std::span<const int32_t> labels() const { return labels_; }
  std::span<const int32_t> tasks() const { return tasks_; }
  std::span<const int32_t> epochs() const { return epochs_; }
  // It changes whenever the slot's image does, and is not saved.
  uint32_t version(int32_t slot) const { return versions_[slot]; }

 private:
  Context& context_;
  std::vector<int32_t> labels_, tasks_, epochs_;
  std::vector<int32_t> columns_;  // how many outputs there were when its logits were stored
  std::vector<uint32_t> versions_;
  std::vector<int32_t> in_use_;  // scratch
  Buffer pixels_, z1_, z2_;
};

}  // namespace holdfast

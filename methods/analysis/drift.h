// Representation drift: how far one batch's update moves the working network's features of the replay memory's
// images or, without a memory, of 50 fixed test images of the first domain that has some.
//
// It costs one forward pass over them per batch, since the features after an update are those before the next. The
// results add up on the device, so the host does not wait for each.
#pragma once

#include "methods/trainer/trainer.h"

namespace holdfast {

class DriftMeter final : public Callback {
 public:
  struct Drift {
    int64_t step;
    int task;
    int64_t images;
    double mean_square;
  };

  // `take` is called in order, some batches late, and not for a batch that had no images to compare.
  DriftMeter(Trainer& trainer, std::function<void(const Drift&)> take);

  void before_batch() override;
  void after_batch() override;
  void task_done() override;
  void before_checkpoint() override { collect(); }

 private:
  void copy_fixed_images(Scenario& scenario);
  // Of the image that is in the slot now, if there is one.
  std::optional<uint32_t> version_in(int64_t slot) const;
  // Records the images' features now and, with `compare`, adds their changes to the last of pending_.
  void pass(bool compare);
  void pass_over_chunk(int64_t first_slot, bool compare);
  void collect();

  Learner& learner_;
  std::function<void(const Drift&)> take_;
  const ReplaySlots* memory_;
  Dataset fixed_;
  std::optional<ImageStore> fixed_store_;
  int64_t slot_count_ = 0, chunk_rows_ = 1;

  bool is_current_ = false;  // the next two are of the network and the images as they are now
  std::vector<std::optional<uint32_t>> versions_;
  Buffer features_;
  Buffer sums_;  // for each of pending_: the sum of the squared changes
  std::vector<Drift> pending_;
};

}  // namespace holdfast

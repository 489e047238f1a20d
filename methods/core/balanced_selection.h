// Chooses the images of a replay memory so that none is held twice, no slot stays empty while an image is left out,
// and the tasks, and within each its classes, have shares as equal as their sizes allow.
#pragma once

#include "methods/core/replay_slots.h"

namespace holdfast {

class BalancedSelection {
 public:
  BalancedSelection(Context& context, const ReplaySlots& slots);

  // Where this row of the current task belongs, or kSkip. The first call in a task decides for all its rows. What a
  // slot holds stays there until the caller writes the new image.
  int32_t slot_of(int32_t row);
  void visit_state(State& state);

 private:
  void plan();

  Context& context_;
  const ReplaySlots& slots_;
  std::vector<int64_t> digests_;  // of the image that each slot holds, or is to hold
  // For each slot, the place of its new image in the planned task's training list, or kSkip. Not its row, since a
  // run that resumes may load other tasks beside this one.
  std::vector<int32_t> incoming_;
  int planned_task_ = -1;
  std::vector<int32_t> slot_of_row_;  // the inverse of incoming_; empty until it is needed
};

}  // namespace holdfast

// A replay memory that changes only at the end of a task, and gives every task so far an equal share.
#pragma once

#include "methods/core/balanced_selection.h"

namespace holdfast {

class QuotaMemory {
 public:
  QuotaMemory(Context& context, int capacity, const Architecture& network);

  ReplaySlots& slots() { return slots_; }
  // The slots in use, by task, oldest first.
  std::span<const int32_t> order() const { return order_; }
  std::span<const int32_t> newest() const { return order().last(group_sizes_.back()); }

  Replay draw(Step& step, std::string_view name, int count);

  // With k tasks, each earlier one keeps a uniform sample of at most capacity / k, and the current one takes up to
  // the remainder; or, where the Context balances its memory, a BalancedSelection decides. The new images are stored;
  // their logits are the caller's to write. Returns the task's rows, shuffled, of which the first are the ones in
  // newest().
  std::vector<int32_t> admit_current_task();
  void visit_state(State& state);

 private:
  // Each of these two renews order_ and group_sizes_, for the task's `rows`.
  void divide_equally(std::span<const int32_t> rows);
  void divide_as_selected(std::span<int32_t> rows);

  Context& context_;
  ReplaySlots slots_;
  std::optional<BalancedSelection> selection_;
  std::vector<int32_t> order_, drawn_;
  std::vector<size_t> group_sizes_;
};

}  // namespace holdfast

// Which classes have had training images, and whether in this task or only in earlier ones.
#pragma once

#include "methods/core/context.h"

namespace holdfast {

class SeenClasses {
 public:
  explicit SeenClasses(const Context& context) : context_(context), last_tasks_(context.outputs(), kNever) {}

  void begin_task() {
    for (const int32_t row : context_.task().train) last_tasks_[context_.data().labels[row]] = context_.position().task;
  }
  bool is_seen(int64_t output) const { return last_tasks_[output] != kNever; }
  bool is_current(int64_t output) const { return last_tasks_[output] == context_.position().task; }
  bool is_old(int64_t output) const { return is_seen(output) && !is_current(output); }
  bool has_old() const {
    for (int output = 0; output < context_.outputs(); ++output) {
      if (is_old(output)) return true;
    }
    return false;
  }

  void visit_state(State& state) {
    state.numbers("last_task_of_class", last_tasks_, {kNever, std::ssize(context_.data().domains)});
    last_tasks_.resize(context_.outputs(), kNever);
  }

 private:
  static constexpr int kNever = -1;

  const Context& context_;
  std::vector<int> last_tasks_;
};

}  // namespace holdfast

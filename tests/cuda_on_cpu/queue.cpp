#include "tests/cuda_on_cpu/queue.h"

#include <algorithm>

#include "tests/cuda_on_cpu/launcher.h"

namespace cuda_on_cpu {

bool Point::is_reached() const { return queue.expired() || queue.lock()->finished_ >= position; }

void Queue::push(std::function<void()> work, int launches) {
  items_.push_back({std::move(work)});
  launches_ += launches;
  chain_ += launches;
}

void Queue::await(const Point& point) {
  items_.push_back({[] {}, point});
  chain_ = std::max(chain_, point.chain);
}

void Queue::run_next() {
  item(finished_++).work();
  if (is_captured_) return;
  items_.pop_front();
  ++dropped_;
}

void Queue::require(const Point& point, Goals& goals) {
  if (point.is_reached()) return;
  Queue* queue = point.queue.lock().get();
  auto goal = std::find_if(goals.begin(), goals.end(), [&](const auto& other) { return other.first == queue; });
  if (goal == goals.end()) goal = goals.emplace(goal, queue, queue->finished_);
  const int64_t required_before = goal->second;
  goal->second = std::max(required_before, point.position);
  for (int64_t i = required_before; i < point.position; ++i) require(queue->item(i).awaited, goals);
}

bool follows(const Point& later, const Point& earlier) {
  Queue::Goals goals;
  Queue::require(later, goals);
  const Queue::Goals without_earlier = goals;
  Queue::require(earlier, goals);
  return goals == without_earlier;
}

// The first queue that can go on does so, and they change places now and then. A fair coin at every turn would never
// leave one far behind.
void run_until(const Point& goal) {
  Queue::Goals goals;
  Queue::require(goal, goals);
  std::mt19937& random = machine().stream_order;
  const int64_t turns_per_shuffle = int64_t{1} << (random() % 4 * 3);
  const auto can_go_on = [](const auto& candidate) {
    const auto& [queue, position] = candidate;
    return queue->finished_ < position && queue->item(queue->finished_).awaited.is_reached();
  };
  Queue::Goals::value_type previous{};
  for (int64_t turn = 0; !goal.is_reached(); ++turn) {
    if (turn % turns_per_shuffle == 0) std::shuffle(goals.begin(), goals.end(), random);
    const auto next = std::find_if(goals.begin(), goals.end(), can_go_on);
    if (next->first != previous.first && previous.first != nullptr && can_go_on(previous)) ++machine().overtakes;
    previous = *next;
    next->first->run_next();
  }
}

}  // namespace cuda_on_cpu

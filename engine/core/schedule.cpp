// List scheduling, with a launch as the unit of time. Vector clocks leave out the waits that others imply.
#include "engine/core/schedule.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

namespace holdfast {
namespace {

// An op waits for all that are this many entries before it: about three residual blocks. With no limit, the operands
// of every weight gradient would hold their memory until the optimiser has run.
constexpr int kMaxDrift = 16;

// Background ops move up to just after the last op that they need.
std::vector<int> launch_order(std::span<const Footprint> ops, const Dependencies& dependencies) {
  std::vector<int> order(ops.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<int> place = order;
  for (const int op : order) {
    if (!ops[op].in_background) continue;
    place[op] = -1;
    for (const int needed : dependencies[op]) place[op] = std::max(place[op], place[needed]);
  }
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return place[a] < place[b]; });
  return order;
}

// An entry of each stream, standing also for those before it there; or -1.
using Clock = std::array<int, kStreamCount>;
constexpr Clock kNever{-1, -1, -1};

class Timeline {
 public:
  Timeline() { append(Schedule::kNoOp, 0, kMainStream, kNever); }

  // What the next entry must follow: these entries, the fork, and whatever has drifted too far behind.
  Clock needs(const std::vector<int>& needed) const {
    Clock clock = overdue_;
    for (const int entry : needed) include(clock, entry);
    include(clock, 0);
    return clock;
  }

  int64_t start_on(Stream stream, Clock needs) const {
    needs[stream] = last_[stream];
    int64_t start = 0;
    for (const int entry : needs) start = std::max(start, entry < 0 ? 0 : finishes_[entry]);
    return start;
  }

  // Returns the new entry.
  int append(int op, int launches, Stream stream, Clock needs) {
    const auto index = static_cast<int>(entries_.size());
    finishes_.push_back(start_on(stream, needs) + launches);
    Schedule::Entry entry{.op = op, .stream = stream};
    Clock known = last_[stream] < 0 ? kNever : clocks_[last_[stream]];
    std::sort(needs.rbegin(), needs.rend());  // a later one may imply an earlier
    for (const int needed : needs) {
      if (needed < 0 || needed <= known[entries_[needed].stream]) continue;
      entry.waits_for.push_back(needed);
      entries_[needed].is_awaited = true;
      for (const int implied : clocks_[needed]) include(known, implied);
    }
    known[stream] = last_[stream] = index;
    clocks_.push_back(known);
    entries_.push_back(std::move(entry));
    include(overdue_, index + 1 - kMaxDrift);
    return index;
  }

  Schedule join() && {
    append(Schedule::kNoOp, 0, kMainStream, last_);
    for (int index = 0; index < std::ssize(entries_); ++index) entries_[index].period = period_of(index);
    return {std::move(entries_), finishes_.back()};
  }

 private:
  void include(Clock& clock, int entry) const {
    if (entry >= 0) clock[entries_[entry].stream] = std::max(clock[entries_[entry].stream], entry);
  }

  // On a side stream: from the main stream's last entry that it follows to the first that follows it.
  Range period_of(int index) const {
    const Stream stream = entries_[index].stream;
    int end = index + 1;
    while (stream != kMainStream && (entries_[end].stream != kMainStream || clocks_[end][stream] < index)) ++end;
    return {clocks_[index][kMainStream], end};
  }

  std::vector<Schedule::Entry> entries_;
  std::vector<Clock> clocks_;      // of each entry, what has finished when it has
  std::vector<int64_t> finishes_;  // of each entry, the longest chain that ends with it
  Clock last_ = kNever, overdue_ = kNever;
};

}  // namespace

Dependencies find_dependencies(std::span<const Footprint> ops) {
  Dependencies dependencies(ops.size());
  std::map<int32_t, std::vector<std::pair<int, Footprint::Access>>> by_space;
  for (int op = 0; op < std::ssize(ops); ++op) {
    for (const Footprint::Access& access : ops[op].accesses) {
      auto& earlier = by_space[access.space];
      for (const auto& [other_op, other] : earlier) {
        if (other_op != op && (access.written || other.written) && !access.bytes.intersect(other.bytes).empty())
          dependencies[op].push_back(other_op);
      }
      earlier.emplace_back(op, access);
    }
  }
  return dependencies;
}

Schedule schedule_ops(std::span<const Footprint> ops, bool side_streams) {
  Timeline timeline;
  if (!side_streams) {
    for (int op = 0; op < std::ssize(ops); ++op) timeline.append(op, ops[op].launches, kMainStream, kNever);
    return std::move(timeline).join();
  }

  Dependencies dependencies = find_dependencies(ops);
  std::vector<int> entry_of(ops.size());
  for (const int op : launch_order(ops, dependencies)) {
    for (int& needed : dependencies[op]) needed = entry_of[needed];
    const Clock needs = timeline.needs(dependencies[op]);
    const bool branches = timeline.start_on(kBranchStream, needs) < timeline.start_on(kMainStream, needs);
    const Stream stream = ops[op].in_background ? kBackgroundStream : branches ? kBranchStream : kMainStream;
    entry_of[op] = timeline.append(op, ops[op].launches, stream, needs);
  }
  return std::move(timeline).join();
}

}  // namespace holdfast

#include "methods/core/balanced_selection.h"

#include <numeric>
#include <unordered_set>

namespace holdfast {
namespace {

// Puts one item of each group first, then a second of each, and so on. So any beginning is balanced.
template <class GroupOf>
void interleave(std::vector<int32_t>& items, const GroupOf& group_of) {
  std::map<decltype(group_of(0)), int32_t> counts;
  std::vector<std::pair<int32_t, int32_t>> by_round;
  by_round.reserve(items.size());
  for (const int32_t item : items) by_round.emplace_back(counts[group_of(item)]++, item);
  std::stable_sort(by_round.begin(), by_round.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
  for (size_t i = 0; i < items.size(); ++i) items[i] = by_round[i].second;
}

// Not negative, so that a State takes it as a count.
int64_t digest_of_image(const Dataset& data, int32_t row) {
  const std::string_view pixels(reinterpret_cast<const char*>(data.image(row)), data.size.bytes());
  return static_cast<int64_t>(hash_text(pixels) >> 2);
}

}  // namespace

BalancedSelection::BalancedSelection(Context& context, const ReplaySlots& slots)
    : context_(context), slots_(slots), digests_(slots.capacity()), incoming_(slots.capacity(), ReplaySlots::kSkip) {}

int32_t BalancedSelection::slot_of(int32_t row) {
  if (planned_task_ != context_.position().task) plan();
  if (slot_of_row_.empty()) {
    const std::vector<int32_t>& train = context_.data().domains[planned_task_].train;
    slot_of_row_.assign(context_.data().rows(), ReplaySlots::kSkip);
    for (int32_t slot = 0; slot < slots_.capacity(); ++slot) {
      if (incoming_[slot] != ReplaySlots::kSkip) slot_of_row_[train.at(incoming_[slot])] = slot;
    }
  }
  return slot_of_row_[row];
}

void BalancedSelection::plan() {
  planned_task_ = context_.position().task;
  slot_of_row_.clear();
  const Dataset& data = context_.data();
  const std::vector<int32_t>& train = data.domains[planned_task_].train;
  const int32_t capacity = slots_.capacity();
  const auto classes = static_cast<int32_t>(data.classes.size());
  Random random = context_.random("selection");

  // A candidate is a slot in use or, from `capacity` on, a place in the training list.
  std::vector<int32_t> candidates, vacant;
  std::unordered_set<int64_t> digests;
  for (int32_t slot = 0; slot < capacity; ++slot) {
    const bool is_used = slots_.tasks()[slot] != ReplaySlots::kUnused;
    (is_used ? candidates : vacant).push_back(slot);
    if (is_used) digests.insert(digests_[slot]);
  }
  random.shuffle(std::span(candidates));
  interleave(candidates, [&](int32_t slot) { return slots_.tasks()[slot] * classes + slots_.labels()[slot]; });

  std::vector<int32_t> places(train.size());
  std::iota(places.begin(), places.end(), 0);
  random.shuffle(std::span(places));
  interleave(places, [&](int32_t place) { return data.labels[train[place]]; });
  const size_t enough = candidates.size() + capacity;
  for (size_t i = 0; i < places.size() && candidates.size() < enough; ++i) {
    if (digests.insert(digest_of_image(data, train[places[i]])).second) candidates.push_back(capacity + places[i]);
  }

  const auto task_of = [&](int32_t one) { return one < capacity ? slots_.tasks()[one] : planned_task_; };
  interleave(candidates, task_of);
  // One that is learnt again comes back under its name, and must not get a second share.
  interleave(candidates, [&](int32_t one) { return std::string_view(data.domains[task_of(one)].name); });
  const auto kept = std::span(candidates).first(std::min<size_t>(capacity, candidates.size()));
  std::copy_if(kept.end(), std::span(candidates).end(), std::back_inserter(vacant),
               [&](int32_t left_out) { return left_out < capacity; });
  incoming_.assign(capacity, ReplaySlots::kSkip);
  for (auto slot = vacant.begin(); const int32_t candidate : kept) {
    if (candidate < capacity) continue;
    incoming_[*slot] = candidate - capacity;
    digests_[*slot++] = digest_of_image(data, train[candidate - capacity]);
  }
}

void BalancedSelection::visit_state(State& state) {
  state.number("memory/planned_domain", planned_task_, {-1, std::ssize(context_.data().domains)});
  state.numbers("memory/digests", digests_);
  state.numbers("memory/incoming", incoming_, {ReplaySlots::kSkip, INT32_MAX});
  state.require(std::ssize(digests_) == slots_.capacity() && incoming_.size() == digests_.size(), "memory/incoming");
}

}  // namespace holdfast

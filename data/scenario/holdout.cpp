#include "data/scenario/holdout.h"

#include <map>
#include <unordered_set>
#include <utility>

#include "kernels/base/format.h"

namespace holdfast {
namespace {

class Splitter {
 public:
  Splitter(const Dataset& data, const DataRequest& request, const LoadObserver& observer)
      : data_(data), request_(request), observer_(observer) {
    new_sides_.reserve(data.ids.size());
  }

  void split(Domain& domain) {
    if (request_.test_fraction > 0 && tests_only_copies(domain)) {
      observer_.notice(fmt::format("{}'s test images are all copies of its training images", domain.name));
      domain.test.clear();
      domain.is_held_back = domain.has_copies = true;
    }
    // Also under --validation, so that options are never tuned on what a later run is scored on.
    if (domain.is_held_back) {
      if (const auto [held, among] = draw(domain.train, request_.test_fraction, Split::test); among > 0) {
        observer_.notice(
            fmt::format("{} has no test split; held back {} of {}, {}", domain.name, held, among, choice()));
      }
    }
    if (request_.validation > 0) draw(domain.train, request_.validation, Split::val);

    int64_t untrained = 0;
    for (const int32_t row : std::exchange(domain.train, {})) {
      domain.has_copies |= side_of(row) == Split::train;
      const Split side = settle(row, Split::train);
      if (side == Split::train) {
        domain.train.push_back(row);
      } else if (side == Split::test && !domain.is_held_back) {
        ++untrained;
      } else {
        (side == request_.scored_side() ? domain.test : domain.set_aside).push_back(row);
      }
    }
    const auto unscored =
        std::erase_if(domain.test, [&](int32_t row) { return settle(row, Split::test) == Split::train; });
    if (untrained > 0) {
      observer_.notice(
          fmt::format("{}: not training on {} of its images, since they are also test images", domain.name, untrained));
    }
    if (unscored > 0) {
      domain.has_copies = true;
      observer_.notice(fmt::format("{}: not scoring {} of its test images, since they are also training images",
                                   domain.name, unscored));
    }
  }

  std::string_view choice() const {
    return request_.hold_back == HoldBack::random ? "chosen by a hash of their content" : "the last in file order";
  }

 private:
  struct Distinct {
    uint64_t rank;
    int32_t row;
  };

  std::optional<Split> side_of(int32_t row) const {
    const ImageId id = data_.ids[row];
    if (const auto found = new_sides_.find(id.pixels); found != new_sides_.end()) return found->second;
    return request_.sides != nullptr ? request_.sides->of(id) : std::nullopt;
  }

  // The image's side, which becomes `wanted` if it has none yet.
  Split settle(int32_t row, Split wanted) {
    if (const std::optional<Split> side = side_of(row)) return *side;
    return new_sides_[data_.ids[row].pixels] = wanted;
  }

  bool tests_only_copies(const Domain& domain) const {
    if (domain.test.empty()) return false;
    std::unordered_set<uint64_t> tested;
    for (const int32_t row : domain.test) tested.insert(data_.ids[row].pixels);
    for (const int32_t row : domain.train) tested.erase(data_.ids[row].pixels);
    return tested.empty();
  }

  // By class, with the first to be held back first. A file's digest depends on neither the seed nor the image size.
  std::map<int32_t, std::vector<Distinct>> rank(const std::vector<int32_t>& rows) const {
    std::map<int32_t, std::vector<Distinct>> by_class;
    for (const int32_t row : rows) {
      const uint64_t place = request_.hold_back == HoldBack::random ? data_.ids[row].file : data_.rows() - row;
      by_class[data_.labels[row]].push_back({place, row});
    }
    for (auto& [label, members] : by_class) {
      std::stable_sort(members.begin(), members.end(), [](Distinct a, Distinct b) { return a.rank < b.rank; });
      std::unordered_set<uint64_t> seen;
      std::erase_if(members, [&](Distinct member) { return !seen.insert(data_.ids[member.row].pixels).second; });
    }
    return by_class;
  }

  // Gives `side` to new images until it has `fraction` of each class: at least one, and never all. Returns how many
  // it took, and among how many.
  std::pair<int64_t, int64_t> draw(const std::vector<int32_t>& rows, double fraction, Split side) {
    std::pair<int64_t, int64_t> totals;
    for (const auto& [label, members] : rank(rows)) {
      std::vector<int32_t> fresh;
      int64_t size = 0, held = 0;
      for (const Distinct member : members) {
        const std::optional<Split> known = side_of(member.row);
        if (!known) fresh.push_back(member.row);
        held += known == side ? 1 : 0;
        size += side == Split::val && known == Split::test ? 0 : 1;
      }
      const int64_t wanted = std::min(std::max<int64_t>(std::llround(fraction * size), 1), size - 1) - held;
      // Images are added to a run so that it learns them, not to make up for test images that it lacks.
      const int64_t count = std::ssize(fresh);
      const int64_t most = request_.extends_run ? std::min<int64_t>(std::ceil(fraction * count), count - 1) : count;
      fresh.resize(std::max<int64_t>(std::min(wanted, most), 0));
      for (const int32_t row : fresh) settle(row, side);
      totals.first += std::ssize(fresh);
      totals.second += count;
    }
    return totals;
  }

  const Dataset& data_;
  const DataRequest& request_;
  const LoadObserver& observer_;
  std::unordered_map<uint64_t, Split> new_sides_;  // by pixels
};

}  // namespace

void Sides::add(ImageId id, Split side) {
  for (const uint64_t digest : {id.file, id.pixels}) {
    Split& known = by_digest_.try_emplace(digest, side).first->second;
    if (side == Split::train) known = side;
  }
}

std::optional<Split> Sides::of(ImageId id) const {
  std::optional<Split> side;
  for (const uint64_t digest : {id.file, id.pixels}) {
    const auto found = by_digest_.find(digest);
    if (found != by_digest_.end() && side != Split::train) side = found->second;
  }
  return side;
}

void hold_out(Dataset& data, const DataRequest& request, const LoadObserver& observer) {
  Splitter splitter(data, request, observer);
  size_t scored = 0;
  for (Domain& domain : data.domains) {
    splitter.split(domain);
    scored += domain.test.size();
  }
  if (request.validation == 0) return;
  observer.notice(fmt::format("--validation: scoring on {} of the training images, {}; the test images are not used",
                              scored, splitter.choice()));
}

}  // namespace holdfast

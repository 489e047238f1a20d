#include "methods/training/history.h"

#include <algorithm>

#include "methods/training/digest.h"

namespace holdfast {

DataRequest Origin::holding_back_alike(DataRequest other) const {
  other.seed = request.seed;
  other.test_fraction = request.test_fraction;
  other.hold_back = request.hold_back;
  return other;
}

std::vector<int32_t> rows_to_score(const Dataset& data, const Domain& domain, std::span<const Origin> known) {
  std::vector<int32_t> rows = domain.test;
  if (!domain.is_held_back) return rows;
  const uint64_t digest = digest_of(data, rows);
  if (std::none_of(known.begin(), known.end(), [&](const Origin& origin) { return origin.test_digest == digest; })) {
    rows.insert(rows.end(), domain.train.begin(), domain.train.end());
  }
  return rows;
}

}  // namespace holdfast

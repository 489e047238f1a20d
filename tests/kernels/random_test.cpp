#include "kernels/base/random.h"

#include <doctest/doctest.h>

#include <map>
#include <vector>

namespace holdfast {

// The known-answer vectors published with Random123.
TEST_CASE("Philox gives the published words") {
  const auto words = [](uint64_t key, PhiloxWords counter) { return std::to_array(philox(key, counter).word); };
  CHECK(words(0, {}) == std::array<uint32_t, 4>{0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8});
  CHECK(words(0x299F31D0A4093822, {{0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344}}) ==
        std::array<uint32_t, 4>{0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1});
}

TEST_CASE("a stream is fixed by its seed, purpose and place, and by nothing else") {
  const uint64_t first = Random(1, "a", {1, 2, 3}).bits64();
  CHECK(Random(1, "a", {1, 2, 3}).bits64() == first);
  for (Random other : {Random(2, "a", {1, 2, 3}), Random(1, "b", {1, 2, 3}), Random(1, "a", {0, 2, 3}),
                       Random(1, "a", {1, 0, 3}), Random(1, "a", {1, 2, 0})}) {
    CHECK(other.bits64() != first);
  }
}

TEST_CASE("a shuffle gives every order equally often") {
  Random random(0, "test");
  std::map<std::vector<int>, int> counts;
  for (int i = 0; i < 24000; ++i) {
    std::vector items{0, 1, 2, 3};
    random.shuffle(std::span(items));
    ++counts[items];
  }
  CHECK(counts.size() == 24);
  for (const auto& entry : counts) CHECK(std::abs(entry.second - 1000) < 125);  // four standard deviations
}

}  // namespace holdfast

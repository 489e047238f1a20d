// Keyed random numbers for the host. A stream is named by (seed, purpose, place), so a new draw shifts no other, every
// device sees the same samples, and there is no generator state to save.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <utility>

#include "kernels/base/philox.h"

namespace holdfast {

// FNV-1a.
constexpr uint64_t hash_text(std::string_view text) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001B3;
  return hash;
}

class Random {
 public:
  // In training, the place is (domain, epoch, batch).
  Random(uint64_t seed, std::string_view purpose, std::array<int, 3> place = {})
      : key_(seed * 0x9E3779B97F4A7C15 ^ hash_text(purpose)) {
    for (int i = 0; i < 3; ++i) counter_.word[i + 1] = static_cast<uint32_t>(place[i]);
  }

  uint32_t bits() {
    if (used_ == 4) {
      block_ = philox(key_, counter_);
      ++counter_.word[0];
      used_ = 0;
    }
    return block_.word[used_++];
  }
  uint64_t bits64() {
    const uint64_t high = bits();
    return high << 32 | bits();
  }

  // Uniform in [0, bound). With 64 bits behind it, the bias is far below anything a run could show.
  int64_t below(int64_t bound) { return static_cast<int64_t>(bits64() % static_cast<uint64_t>(bound)); }
  float uniform(float low, float high) { return low + (high - low) * unit_float(bits()); }
  float normal() {
    const uint32_t radius_bits = bits();
    return normal_pair(radius_bits, bits()).first;
  }
  bool coin(double probability) { return static_cast<double>(bits64() >> 11) * 0x1p-53 < probability; }

  // Moves a uniform sample without replacement, in random order, to the first `count` items. Unlike std::shuffle, the
  // result is the same with every standard library.
  template <class T>
  void choose(std::span<T> items, size_t count) {
    for (size_t i = 0; i < count; ++i) std::swap(items[i], items[i + below(static_cast<int64_t>(items.size() - i))]);
  }
  template <class T>
  void shuffle(std::span<T> items) {
    choose(items, items.size());
  }

 private:
  uint64_t key_;
  PhiloxWords counter_{}, block_{};
  int used_ = 4;
};

}  // namespace holdfast

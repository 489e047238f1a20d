// A camera of 10 to 14 bits writes its samples unscaled into 16-bit files, which do not say so. Such deep images are
// scaled by one bit depth for a whole run, so that they keep their brightness relative to each other.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>

#include "data/dataset.h"

namespace holdfast {

// The least bit depth that holds a sample.
inline int bit_depth_of(uint16_t sample) { return std::max(static_cast<int>(std::bit_width(sample)), kLeastBitDepth); }

// How many bits the deep images of a set use.
class BitDepths {
 public:
  // `brightest` is Image::brightest, and so 0 for an image that is not deep. `name()` is for messages.
  template <class Name>
  void add(uint16_t brightest, const Name& name) {
    if (brightest == 0) return;
    ++counts_[bit_depth_of(brightest)];
    if (brightest <= brightest_) return;
    brightest_ = brightest;
    brightest_name_ = name();
  }

  // The least at which none is clipped; nothing if there is no deep image.
  std::optional<int> needed() const { return brightest_ > 0 ? std::optional(bit_depth_of(brightest_)) : std::nullopt; }

  // A notice if at `bit_depth` some are clipped or most are nearly black; else empty.
  std::string misfit(int bit_depth) const;

 private:
  std::array<int64_t, kFullBitDepth + 1> counts_{};
  uint16_t brightest_ = 0;
  std::string brightest_name_;
};

}  // namespace holdfast

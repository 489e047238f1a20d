#include "data/codecs/bit_depth.h"

#include <numeric>

#include "data/readers/names.h"
#include "kernels/base/format.h"

namespace holdfast {

std::string BitDepths::misfit(int bit_depth) const {
  constexpr int kUnusedBits = 4;  // which leave an image below 16 of 255
  const auto up_to = [&](int depth) { return std::reduce(counts_.begin(), counts_.begin() + depth + 1); };
  const int64_t all = up_to(kFullBitDepth), clipped = all - up_to(bit_depth), dark = up_to(bit_depth - kUnusedBits);
  if (clipped == 0 && 2 * dark <= all) return {};
  return fmt::format("the bit depth is {}, so {} is white, which {} {} of {}; the brightest sample is {}, in {}",
                     bit_depth, (1 << bit_depth) - 1, clipped > 0 ? "clips" : "all but blacks out",
                     clipped > 0 ? clipped : dark, counted(all, "16-bit image"), brightest_, brightest_name_);
}

}  // namespace holdfast

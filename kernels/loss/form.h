#pragma once

namespace holdfast::kernels {

// How a loss over pairs of rows runs. `small` may hold the rows x rows matrix; `tiled` never does.
enum class PairForm { automatic, small, tiled };

constexpr int kMaxPairRows = 65536, kMaxSmallPairRows = 4096;

}  // namespace holdfast::kernels

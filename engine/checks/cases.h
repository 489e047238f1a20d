// Every op at a small size, on inputs that are the same on every machine. A card's first use, `holdfast selftest` and
// the tests all take these. An op comes after those that its case needs, so the first that fails is the one at fault.
#pragma once

#include "engine/checks/arrays.h"
#include "kernels/base/format.h"

namespace holdfast::checks {

using Definition = std::function<Values(const Arrays&)>;

struct OpCase {
  std::string name;
  Arrays inputs;
  Op describe;            // for any device; an input in bf16 may also come in fp32
  Definition definition;  // in float64; empty where bench/reference/ has it
  double slack = 0;       // for an op that rounds to whole numbers: how far that may move it, as Deviation::error
  double tolerance = 1;   // against its definition, where that is tighter than its dtype's
};

// How far one result is from what it should be.
struct Deviation {
  std::string what;
  double error, tolerance;

  bool is_allowed() const { return error <= tolerance; }
  std::string describe() const {
    return fmt::format("{} is off by {:.1e}, where {:.1e} is allowed", what, error, tolerance);
  }
};

// Of each result of differentiate().
inline std::string part_name(const OpCase& op, size_t part) {
  return part == 0 ? op.name : fmt::format("the gradient of input {} of {}", part, op.name);
}

// Those with inputs of this dtype. In fp32, that includes the ops that take no other.
std::vector<OpCase> math_cases(DType dtype);
OpCase put_rows_case(DType dtype);

// These need neither cuDNN nor cuBLAS.
std::vector<OpCase> loss_cases(DType dtype);

std::vector<OpCase> batch_norm_cases(DType dtype);

// The other layers, the optimiser and augmentation, with activations of this dtype.
std::vector<OpCase> network_cases(DType dtype);
OpCase mean_pool_case(DType dtype);
// Its inputs are x, filters, bias and skip; the stride is 1.
OpCase folded_convolution_case(DType dtype);

// The map that the convolutions' cases halve, doubling its channels. Keeping to those shapes spares building plans.
constexpr int64_t kRows = 4, kSide = 6, kChannels = 16;

}  // namespace holdfast::checks

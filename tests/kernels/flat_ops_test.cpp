#include "engine/ops/flat.h"
#include "engine/ops/plain.h"
#include "tests/support/check_op.h"

namespace holdfast::testing {

TEST_CASE("the ops on flat parameters match their definitions, across chunks and at a ragged end") {
  Runtime runtime = isolating_runtime();
  for (const int64_t count : {5, 20011}) {
    const Arrays in{Array::random({count}, DType::f32, 0, 1), Array::random({count}), Array::random({count}),
                    Array::random({count}, DType::f32, 0, 1)};
    const auto got = evaluate(runtime, in, [](const Tensors& t) {
      const Penalized free = penalize(t[0], t[1], t[2], t[3], 3), clamped = penalize(t[0], t[1], t[2], t[3], 3, 1);
      const Tensor sum = 1 * t[0];
      add_product(sum, sum.step().scalar(2), t[1], t[2]);
      add_product(sum, sum.step().scalar(-1), t[3]);
      return Tensors{dot(t[0], t[3]), free.penalty, free.gradient, clamped.gradient, sum};
    });
    std::vector<Values> want{{0}, {0}, {}, {}, {}};
    for (int64_t i = 0; i < count; ++i) {
      const double moved = in[1][i] - in[2][i];
      want[0][0] += in[0][i] * in[3][i];
      want[1][0] += in[3][i] * moved * moved;
      want[2].push_back(in[0][i] + 6 * in[3][i] * moved);
      want[3].push_back(std::clamp(want[2].back(), -1.0, 1.0));
      want[4].push_back(in[0][i] + 2 * in[1][i] * in[2][i] - in[3][i]);
    }
    for (size_t i = 0; i < want.size(); ++i) CHECK(relative_error(got[i], want[i]) <= 1e-5);
  }
}

}  // namespace holdfast::testing

#include "engine/ops/transformer.h"

#include <cmath>

#include "engine/checks/transformer_cases.h"
#include "tests/support/check_op.h"
#include "tests/support/scratch.h"

namespace holdfast::testing {
namespace {

using checks::Epilogue;

// These ops are smooth, so a long step is accurate.
void check_case(Runtime& runtime, const checks::OpCase& op) {
  CAPTURE(op.inputs[0].shape.to_string());
  check_all(reference::compare_with_definition(runtime, op, 1e-5));
}

}  // namespace

FP32_AND_BF16_TEST_CASE("a transformer's ops match their definitions and finite differences") {
  Runtime runtime = isolating_runtime(dtype);
  for (const checks::OpCase& op : checks::transformer_cases(dtype)) check_case(runtime, op);
  check_case(runtime, checks::layer_norm_case(dtype, {1, 1, 16}));
  check_case(runtime, checks::layer_norm_case(dtype, {5, 13, 384}));
}

FP32_AND_BF16_TEST_CASE("a dense layer is right with each epilogue, and across the edges of its blocks") {
  Runtime runtime = isolating_runtime(dtype);
  for (const Epilogue epilogue : {Epilogue::bias, Epilogue::gelu, Epilogue::residual, Epilogue::scaled_residual})
    check_case(runtime, checks::dense_case(dtype, {1, 5, 22}, 80, epilogue));
  check_case(runtime, checks::dense_case(dtype, {1, 1, 2}, 16, Epilogue::gelu));
  // Each of the three axes is the long one in turn, and the backward pass sums over the other two.
  check_case(runtime, checks::dense_case(dtype, {3, 259, 6}, 16, Epilogue::scaled_residual));
  check_case(runtime, checks::dense_case(dtype, {1, 7, 790}, 16, Epilogue::bias));
  check_case(runtime, checks::dense_case(dtype, {1, 7, 10}, 784, Epilogue::gelu));
}

FP32_AND_BF16_TEST_CASE("attention is right for one token, several blocks of them, and scores that overflow exp") {
  Runtime runtime = isolating_runtime(dtype);
  check_case(runtime, checks::attention_case(dtype, 2, 1, 2));
  check_case(runtime, checks::attention_case(dtype, 2, 5, 3));
  check_case(runtime, checks::attention_case(dtype, 1, 65, 2));
  const checks::OpCase sharp = checks::attention_case(dtype, 1, 97, 1, 12);
  const auto got = evaluate(runtime, sharp.inputs, [&](const Tensors& in) { return Tensors{sharp.describe(in)}; });
  CHECK(relative_error(got[0], sharp.definition(sharp.inputs)) <= tolerance_for(dtype));
}

TEST_CASE("GELU is the exact one, to fp32's rounding") {
  Runtime runtime = isolating_runtime();
  Array x{{1, 2001, 2}};
  for (int i = -1000; i <= 1000; ++i) x.values.insert(x.values.end(), {i / 64.0, 0});
  const Array ones{{16, 2}, Values(32, 1)}, zeros{{16}, Values(16)};
  const Values got = evaluate(runtime, {x, ones, zeros}, [](const Tensors& in) {
    return Tensors{dense(in[0], {.weight = in[1], .bias = in[2], .applies_gelu = true}, DType::f32)};
  })[0];
  const Array want = checks::defined::gelu(checks::defined::dense(x, ones, zeros));
  int wrong = 0;
  for (size_t i = 0; i < got.size(); ++i) wrong += std::abs(got[i] - want[i]) <= 4e-7 * std::max(1.0, want[i]) ? 0 : 1;
  CHECK(wrong == 0);
}

TEST_CASE("position embeddings are resampled up and down, and stay as they are on their own grid") {
  Runtime runtime = isolating_runtime();
  check_case(runtime, checks::positions_case(7, 1, 3));
  check_case(runtime, checks::positions_case(2, 5, 2));
  const Array positions = Array::random({1 + 5 * 5, 8}), no_token{{8}, Values(8)};
  CHECK(evaluate(runtime, {no_token, positions},
                 [](const Tensors& in) { return Tensors{position_table(in[0], in[1], 5, 5)}; })[0] == positions.values);
}

TEST_CASE("a transformer's ops refuse shapes that their kernels cannot take") {
  Runtime runtime = isolating_runtime();
  Step& step = runtime.executor().begin();
  const Tensor x = step.temporary({2, 3, 24}), vector = step.temporary({24});
  CHECK_ERROR(patches(step.temporary({1, 8, 6, 3}), 4), "patches needs a width that 4 divides");
  CHECK_ERROR(layer_norm(x, vector, vector, DType::f32), "that 16 divides, not 24");
  CHECK_ERROR(attention(x), "that 192 divides, not 24");
  CHECK_ERROR(dense(x, {step.temporary({16, 20}), step.temporary({16})}, DType::f32), "[16, 24], not [16, 20]");
  CHECK_ERROR(position_table(vector, step.temporary({7, 24}), 2, 2), "[5, 24], not [7, 24]");
}

}  // namespace holdfast::testing

// The forms that a step may take on a GPU, each beside the one that its switch gives.
#include "engine/checks/against_cpu.h"
#include "engine/ops/image.h"
#include "engine/ops/losses.h"
#include "engine/ops/math.h"
#include "engine/optim/ema.h"
#include "engine/optim/optimizer.h"
#include "tests/cuda_on_cpu/launcher.h"
#include "tests/support/check_op.h"
#include "tests/support/scratch.h"

namespace holdfast::testing {
namespace {

using cuda_on_cpu::machine;

// Gives the machine back as it was.
class ChangedMachine {
 public:
  ChangedMachine() { checks::numbers() = Random(0, "forms"); }
  ChangedMachine(const ChangedMachine&) = delete;
  ChangedMachine& operator=(const ChangedMachine&) = delete;
  ~ChangedMachine() {
    const cuda_on_cpu::Machine usual;
    machine().major = usual.major;
    machine().fuses_convolutions = usual.fuses_convolutions;
    machine().ignores_addends = usual.ignores_addends;
  }
};

bool has_plan(Device& device, std::string_view ending) {
  return std::ranges::any_of(device.timed_choices(),
                             [&](const auto& choice) { return choice.first.ends_with(ending); });
}

// Two heads on pooled maps, every loss, and the gradients of all the inputs.
Tensors heads_and_losses(const Tensors& in) {
  const Tensor features = mean_pool(in[0]), labels = in[5];
  const Tensor z1 = linear(features, in[1], in[2]), z2 = linear(features, in[3], in[4]);
  Loss loss;
  loss.add("", 1, cross_entropy(z1, labels)).add("", 2, logit_mse(z2, z1.detach()));
  loss.add("", 3, logit_kl(z1, z2.detach(), 2)).add("", 4, logit_row_norm(z2, z1.detach()));
  loss.add("", 5, supcon(z2, labels, 0.5)).add("", 6, discrepancy(z1, z2));
  Tape& tape = z1.step().tape();
  tape.backward(loss, std::span(in).first(5));
  return {tape.of(in[0]).dense(), tape.of(in[1]).dense(), tape.of(in[4]).dense(), loss.terms()[0].value,
          loss.terms()[5].value};
}

Values rounded_to_bf16(const std::vector<float>& values) {
  Values rounded;
  for (const float value : values) rounded.push_back(static_cast<float>(Bf16(value)));
  return rounded;
}

// The largest error of an op's result and gradients, beside the CPU's in fp32.
double error_of(const checks::OpCase& op, Executor& executor) {
  const auto cpu = open_cpu({.threads = 1, .use_onednn = false});
  Executor on_cpu(*cpu);
  Arrays wide = op.inputs;
  for (Array& input : wide) input.dtype = DType::f32;
  const auto result_of = [&](Executor& where, const Arrays& inputs) {
    return checks::evaluate(where, inputs, [&](const Tensors& in) { return Tensors{op.describe(in)}; });
  };
  std::vector<Values> got = result_of(executor, op.inputs), want = result_of(on_cpu, wide);
  if (!op.inputs[0].constant) {
    const Array weights = Array::random({std::ssize(want[0])}, DType::bf16);
    got = checks::differentiate(executor, op.inputs, op.describe, weights);
    want = checks::differentiate(on_cpu, wide, op.describe, weights);
  }
  double error = 0;
  for (size_t i = 0; i < want.size(); ++i) error = std::max(error, relative_error(got[i], want[i], 1e-37));
  return error;
}

void check_passes(const std::vector<checks::Deviation>& deviations) {
  CHECK_MESSAGE(deviations.back().is_allowed(), deviations.back().describe());
  CHECK(std::ranges::any_of(deviations, [](const auto& one) { return one.what.starts_with("supcon, fused"); }));
}

checks::OpCase two_convolutions() {
  const std::vector<checks::OpCase> cases = checks::network_cases(DType::bf16);
  return *std::ranges::find(cases, "two convolutions of one map", &checks::OpCase::name);
}

}  // namespace

TEST_CASE_FIXTURE(ChangedMachine, "heads and losses are one launch, whose blocks may take turns in any order") {
  // Several tiles in each direction, two rounds of terms, and several blocks for each row loss.
  constexpr int kRows = 33, kFeatures = 136, kOutputs = 70;
  const Arrays inputs{Array::random({kRows, 2, 1, kFeatures}),
                      Array::random({kOutputs, kFeatures}, DType::f32, -0.2, 0.2),
                      Array::random({kOutputs}),
                      Array::random({kOutputs, kFeatures}, DType::f32, -0.2, 0.2),
                      Array::random({kOutputs}),
                      Array::random_indices(kRows, 5)};
  const auto device = open_cuda(0);
  Executor apart(*device, {.fused_heads = false}), fused(*device, {.isolate_temporaries = true});
  const std::vector<Values> want = checks::evaluate(apart, inputs, heads_and_losses);
  const std::vector<Values> got = checks::evaluate(fused, inputs, heads_and_losses);
  CHECK(apart.last_counts().launches > 25);
  CHECK(fused.last_counts().launches == 1);
  for (size_t i = 0; i < want.size(); ++i) CHECK(relative_error(got[i], want[i]) < 1e-5);
  for (int order = 0; order < 4; ++order) CHECK(checks::evaluate(fused, inputs, heads_and_losses) == got);
}

TEST_CASE_FIXTURE(ChangedMachine, "a product that is too long for one block goes to cuBLAS") {
  const auto device = open_cuda(0);
  Executor executor(*device);
  for (const auto& [terms, launches] : {std::pair(1024, 1), std::pair(1025, 2)}) {
    checks::evaluate(executor, {Array::random({2, terms})},
                     [](const Tensors& in) { return Tensors{matmul(in[0], in[0], {.b = true})}; });
    CHECK(executor.last_counts().launches == launches);
  }
}

TEST_CASE_FIXTURE(ChangedMachine, "the bf16 copy of a buffer is never stale, and an optimiser spares the cast") {
  constexpr int64_t kCount = 43;
  const auto device = open_cuda(0);
  Executor executor(*device, {.fused_heads = false}), without_copies(*device, {.fused_cast = false});
  Buffer weights = Array::random({kCount}).upload(*device);
  const Buffer others = Array::random({kCount}).upload(*device);
  weights.keep_bf16_copy();

  const auto read_into = [&](Step& step) { assign(step.output({kCount}), cast(step.tensor(weights), DType::bf16)); };
  const auto check_step = [&](int launches) {
    executor.submit();
    CHECK(executor.last_counts().launches == launches);
    const std::span<const float> got = executor.collect();
    CHECK(Values(got.begin(), got.end()) == rounded_to_bf16(weights.download<float>()));
  };
  const auto check_copy = [&](bool is_cast_again) {
    read_into(executor.begin());
    check_step(is_cast_again ? 2 : 1);
  };
  const auto update = [&](Step& step, Optimizer& optimizer) {
    optimizer.update(Gradient::whole(step.tensor(weights).part({5, 30}), step.tensor(others).part({0, 25})), 0.5);
  };
  const auto sgd = make_optimizer(*device, {}, kCount);
  check_copy(true);
  check_copy(false);

  SUBCASE("the optimisers") {
    for (const auto kind : {OptimizerOptions::Kind::sgd, OptimizerOptions::Kind::adamw}) {
      const auto optimizer = make_optimizer(*device, {.optimizer = kind, .momentum = 0.9}, kCount);
      update(executor.begin(), *optimizer);
      executor.submit();
      check_copy(false);
    }
  }
  SUBCASE("writes from the host") {
    const std::vector<float> values(kCount, 0.3f);
    for (const auto& write : std::vector<std::function<void()>>{
             [&] { weights.copy_from(others); }, [&] { weights.upload(std::as_bytes(std::span(values))); },
             [&] { weights.clear(); }}) {
      write();
      check_copy(true);
    }
    read_into(executor.begin());
    weights.copy_from(others);  // after the step was described
    check_step(2);
  }
  SUBCASE("other ops, even beside an optimiser") {
    for (const bool averages : {false, true}) {
      Step& step = executor.begin();
      const Tensor last = step.tensor(weights).part({40, kCount}), fresh = step.tensor(others).part({0, 3});
      averages ? ema_update(last, -1 * fresh, 0.5) : assign(last, fresh);
      update(step, *sgd);
      executor.submit();
      check_copy(true);
    }
  }
  SUBCASE("a write earlier in the same step") {
    Step& step = executor.begin();
    ema_update(step.tensor(weights), step.tensor(others), 0.5);
    read_into(step);
    check_step(3);
  }
  SUBCASE("an optimiser, when the copy was already stale") {
    weights.clear();
    update(executor.begin(), *sgd);
    executor.submit();
    check_copy(true);
  }
  SUBCASE("an executor with the switch off") {
    update(without_copies.begin(), *sgd);
    without_copies.submit();
    check_copy(true);
  }
  SUBCASE("a copy cannot be read once its values have been updated") {
    Step& step = executor.begin();
    const Tensor copy = cast(step.tensor(weights), DType::bf16);
    update(step, *sgd);
    CHECK_ERROR(assign(step.output({kCount}), copy), "read after its buffer changed");
  }
  SUBCASE("each cast has its own gradient") {
    Step& step = executor.begin();
    const Tensor x = step.tensor(weights);
    const Tensor first = sum(2 * cast(x, DType::bf16)), second = sum(3 * cast(x, DType::bf16));
    assign(step.output({kCount}), gradient(first + second, x).dense());
    executor.submit();
    CHECK(std::ranges::count(executor.collect(), 5.0f) == kCount);
  }
}

TEST_CASE_FIXTURE(ChangedMachine,
                  "the second data gradient of a map adds to the first, by an engine that really does") {
  for (const bool fused : {false, true}) {
    const auto device = open_untuned_cuda(0);
    Executor executor(*device, {.fused_skip = fused});
    CHECK(error_of(two_convolutions(), executor) < 3 * kBf16Rounding);
    CHECK(has_plan(*device, "-accumulate") == fused);
  }
  machine().ignores_addends = true;
  const auto device = open_untuned_cuda(0);
  Executor executor(*device);
  CHECK_ERROR(error_of(two_convolutions(), executor), "-accumulate: ");
}

TEST_CASE_FIXTURE(ChangedMachine, "prediction is one call of cuDNN, or two passes where no engine gets that right") {
  const auto is_fused = [](DType dtype, const ExecutorSettings& settings = {}, bool tf32 = false) {
    const auto device = open_untuned_cuda(0);
    if (tf32) device->use_tf32();
    Executor executor(*device, settings);
    CHECK(error_of(checks::folded_convolution_case(dtype), executor) < 3 * kBf16Rounding);
    return has_plan(*device, "-skip-bias-relu");
  };
  CHECK(is_fused(DType::bf16));
  CHECK(is_fused(DType::f32, {}, /*tf32=*/true));
  CHECK(!is_fused(DType::f32));
  CHECK(!is_fused(DType::bf16, {.fused_prediction = false}));
  machine().ignores_addends = true;
  CHECK(!is_fused(DType::bf16));
  machine().ignores_addends = machine().fuses_convolutions = false;
  CHECK(!is_fused(DType::bf16));
}

TEST_CASE_FIXTURE(ChangedMachine, "a card without bf16 convolves it in fp16, as exactly, at any scale") {
  machine().major = 7;
  const auto device = open_untuned_cuda(0);
  Executor executor(*device, {.isolate_temporaries = true});
  CHECK(apply_precision(RuntimeOptions::Precision::automatic, *device) == DType::bf16);
  CHECK_ERROR(apply_precision(RuntimeOptions::Precision::tf32, *device), "needs a GPU of sm_80 or later");
  CHECK(error_of(checks::folded_convolution_case(DType::bf16), executor) < 3 * kBf16Rounding);

  for (const auto& [of_map, of_filters] :
       {std::pair(1.0, 1.0), {0x1p-70, 0x1p-30}, {0x1p60, 0x1p40}, {0x1p50, 0x1p-50}}) {
    checks::OpCase op = two_convolutions();
    for (Array& input : op.inputs) {
      for (double& value : input.values) value *= &input == &op.inputs[0] ? of_map : of_filters;
    }
    CHECK(error_of(op, executor) < 3 * kBf16Rounding);
  }
  CHECK(has_plan(*device, "-fp16-accumulate"));

  // The largest sums that there can be, and then a NaN among them.
  checks::OpCase op = two_convolutions();
  for (Array& input : op.inputs) std::ranges::fill(input.values, 2 - 0x1p-7);
  CHECK(error_of(op, executor) < 3 * kBf16Rounding);
  op.inputs[0].values[0] = NAN;
  CHECK(std::isnan(
      checks::evaluate(executor, op.inputs, [&](const Tensors& in) { return Tensors{op.describe(in)}; })[0][0]));
}

TEST_CASE_FIXTURE(ChangedMachine, "such a card passes the check of first use, and so does TF32") {
  const auto with_tf32 = open_untuned_cuda(0);
  with_tf32->use_tf32();
  check_passes(checks::compare_with_cpu(*with_tf32, DType::f32, {}));
  machine().major = 7;
  check_passes(checks::compare_with_cpu(*open_untuned_cuda(0), DType::bf16, {}));
}

}  // namespace holdfast::testing

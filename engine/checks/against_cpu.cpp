#include "engine/checks/against_cpu.h"

#include <algorithm>
#include <cmath>

#include "engine/checks/transformer_cases.h"
#include "engine/ops/image.h"
#include "engine/ops/losses.h"
#include "engine/ops/math.h"
#include "engine/optim/optimizer.h"
#include "kernels/base/error.h"

namespace holdfast::checks {
namespace {

// As shares of a result's largest value. No case has a chain of over 2^13 additions, and each rounds by at most
// 2^-24, on each side. That also covers Winograd's and the FFT's transforms, and the functions' last bits.
constexpr double kFp32Tolerance = 2 * 0x1p13 * 0x1p-24;
// The CPU stays in fp32. The device rounds to bf16 a result, and at most two values on the way to it.
constexpr double kBf16Tolerance = kFp32Tolerance + 3 * kBf16Rounding;

// TF32 cuts both factors of a convolution to 11 bits.
constexpr double kTf32Tolerance = kFp32Tolerance + 2 * 0x1p-10;

double tolerance_for(const DeviceInfo& device, DType dtype) {
  return dtype == DType::bf16 ? kBf16Tolerance : device.uses_tf32 ? kTf32Tolerance : kFp32Tolerance;
}

// Isolated, ops run one by one, and an unwritten result is NaN.
ExecutorSettings with_isolation(ExecutorSettings settings, bool isolated) {
  settings.isolate_temporaries = isolated;
  return settings;
}

// The last case of each op that a GPU can fuse with its neighbours. Copying its result out is neighbour enough.
std::vector<OpCase> fused_cases(DType dtype) {
  std::vector<OpCase> all = math_cases(DType::f32), cases;
  std::ranges::move(loss_cases(DType::f32), std::back_inserter(all));
  all.push_back(mean_pool_case(dtype));
  for (auto op = all.begin(); op != all.end(); ++op) {
    if (std::any_of(op + 1, all.end(), [&](const OpCase& later) { return later.name == op->name; })) continue;
    cases.push_back(*op);
    cases.back().name += ", fused with its neighbours,";
    if (op->inputs[0].dtype == DType::bf16) cases.back().slack += kBf16Tolerance - kFp32Tolerance;
  }
  return cases;
}

Arrays widened(Arrays arrays) {
  for (Array& array : arrays) array.dtype = array.dtype == DType::bf16 ? DType::f32 : array.dtype;
  return arrays;
}

// A residual block with a projection, a head, cross-entropy and SGD.
class TinyTraining {
 public:
  static constexpr int kSteps = 3;   // on a GPU the second is captured, and the third replayed
  static constexpr int kLayers = 4;  // that round their results, on the longest way to the loss

  TinyTraining() {
    numbers() = Random(0, "steps");
    inputs_ = {Array::random({kRows, kSide, kSide, kChannels}, DType::bf16), Array::random_indices(kRows, kClasses),
               Array::random({kParameters}, DType::bf16, -0.25, 0.25),
               Array::random({3, 2, kWide}, DType::f32, 0.5, 1)};
    inputs_[2].dtype = DType::f32;
  }

  struct Results {
    Values losses, parameters;
  };

  Results run(Executor& executor, DType dtype) {
    inputs_[0].dtype = dtype;
    std::vector<Buffer> buffers;
    for (const Array& input : inputs_) buffers.push_back(input.upload(executor.device()));
    buffers[2].keep_bf16_copy();
    const auto sgd = make_optimizer(executor.device(), {.momentum = 0.9}, kParameters);
    for (int i = 0; i < kSteps; ++i) {
      Step& step = executor.begin();
      const Tensor parameters = step.tensor(buffers[2]);
      const Tensor z = logits(step.tensor(buffers[0]), parameters, step.tensor(buffers[3]));
      const Tensor loss = cross_entropy(z, step.tensor(buffers[1]));
      assign(step.output({}), loss);
      sgd->update(gradient(loss, parameters), 0.05);
      executor.submit();
    }
    Results results;
    for (int i = 0; i < kSteps; ++i) results.losses.push_back(executor.collect()[0]);
    for (const float value : buffers[2].download<float>()) results.parameters.push_back(value);
    return results;
  }

 private:
  static constexpr int64_t kWide = 2 * kChannels, kClasses = 8;
  static constexpr int64_t kFilters = kWide * (10 * kChannels + 9 * kWide);
  static constexpr int64_t kParameters = kFilters + 6 * kWide + kClasses * (kWide + 1);

  static Tensor logits(const Tensor& x, const Tensor& parameters, const Tensor& running) {
    const Tensor filters = cast(parameters.part({0, kFilters}), filter_dtype(x.step().device(), x.dtype()));
    int64_t filters_used = 0, others_used = kFilters, norms_used = 0;
    const auto next = [](const Tensor& flat, int64_t& used, const Shape& shape) {
      return flat.part(std::exchange(used, used + shape.size()), shape);
    };
    const auto layer = [&](const Tensor& map, int side, int stride) {
      return Normalized{convolution(map, next(filters, filters_used, {kWide, side, side, map.shape()[3]}), stride),
                        next(parameters, others_used, {kWide}), next(parameters, others_used, {kWide}),
                        next(running, norms_used, {2, kWide})};
    };
    const kernels::Groups groups{{{kRows / 2, 2}}};
    const Normalized main = layer(batch_norm_relu(Statistics::batch, groups, layer(x, 3, 2)), 3, 1);
    const Tensor features = mean_pool(batch_norm_relu(Statistics::batch, groups, main, layer(x, 1, 2)));
    const Tensor weight = next(parameters, others_used, {kClasses, kWide});
    return linear(features, weight, next(parameters, others_used, {kClasses}));
  }

  Arrays inputs_;
};

class Comparison {
 public:
  explicit Comparison(Device& device) : device_(device), on_cpu_(*cpu_) {}

  void compare(const std::vector<OpCase>& cases, DType dtype, const ExecutorSettings& settings) {
    Executor on_device(device_, with_isolation(settings, true));
    for (const OpCase& op : cases)
      attempt(op.name, [&] { compare(on_device, op, tolerance_for(device_.info(), dtype) + op.slack); });
  }

  // Whole steps show what single ops cannot: the arena, graphs, and the order between streams.
  void compare_steps(DType dtype, const ExecutorSettings& settings) {
    attempt("a training step", [&] {
      Executor isolated(device_, with_isolation(settings, true)),
          as_in_training(device_, with_isolation(settings, false));
      TinyTraining training;
      const TinyTraining::Results op_by_op = training.run(isolated, dtype);
      // Only the losses, since the gradients jump where rounding takes a value across ReLU's kink.
      note({"a training step's loss", relative_error(op_by_op.losses, training.run(on_cpu_, DType::f32).losses),
            TinyTraining::kLayers * tolerance_for(device_.info(), dtype)});
      note({"a whole step, beside the same ops one by one,",
            relative_error(training.run(as_in_training, dtype).parameters, op_by_op.parameters), 0});
    });
  }

  std::vector<Deviation> deviations;

 private:
  bool has_failed() const { return !deviations.empty() && !deviations.back().is_allowed(); }

  void note(Deviation deviation) {
    if (!has_failed()) deviations.push_back(std::move(deviation));
  }

  void attempt(const std::string& name, const std::function<void()>& check) const {
    try {
      if (!has_failed()) check();
    } catch (const Error& error) {
      fail(error.kind(), "checking {}: {}", name, error.what());
    }
  }

  void compare(Executor& on_device, const OpCase& op, double tolerance) {
    const Arrays wide = widened(op.inputs);
    const auto forward = [&](const Tensors& in) { return Tensors{op.describe(in)}; };
    const Values got = evaluate(on_device, op.inputs, forward)[0], want = evaluate(on_cpu_, wide, forward)[0];
    note({op.name, relative_error(got, want), tolerance});
    if (has_failed() || std::all_of(wide.begin(), wide.end(), [](const Array& in) { return in.constant; })) return;

    // Where only one side gives zero, rounding has put it across ReLU's kink, and either gradient is right. The weights
    // are positive multiples of 1/16, so that their sums neither cancel nor round.
    Array weights = Array::random_indices(std::ssize(want), 16);
    weights.dtype = DType::f32;
    for (size_t i = 0; i < want.size(); ++i)
      weights.values[i] = (got[i] == 0) == (want[i] == 0) ? (weights[i] + 1) / 16 : 0;
    const auto ours = differentiate(on_device, op.inputs, op.describe, weights);
    const auto theirs = differentiate(on_cpu_, wide, op.describe, weights);
    for (size_t part = 1; part < ours.size(); ++part) {
      if (!ours[part].empty()) note({part_name(op, part), relative_error(ours[part], theirs[part]), tolerance});
    }
  }

  Device& device_;
  // One thread and no oneDNN: these are tiny, and the caller's process should gain no threads by them.
  std::unique_ptr<Device> cpu_ = open_cpu({.threads = 1, .use_onednn = false});
  Executor on_cpu_;
};

}  // namespace

std::vector<Deviation> compare_with_cpu(Device& device, DType dtype, const ExecutorSettings& settings) {
  Comparison comparison(device);
  ExecutorSettings unfused = settings;
  unfused.fused_heads = false;  // a larger op still runs alone
  comparison.compare(math_cases(DType::f32), DType::f32, unfused);
  if (dtype != DType::f32) comparison.compare(math_cases(dtype), dtype, unfused);
  comparison.compare(loss_cases(DType::f32), DType::f32, unfused);  // logits are fp32 in every precision
  comparison.compare(network_cases(dtype), dtype, unfused);
  comparison.compare(batch_norm_cases(dtype), dtype, unfused);
  if (settings.single_kernel_norm) {  // groups far larger than these still take two kernels
    unfused.single_kernel_norm = false;
    comparison.compare(batch_norm_cases(dtype), dtype, unfused);
  }
  comparison.compare(transformer_cases(dtype), dtype, unfused);
  if (settings.fused_heads && device.info().fuses_small_ops)
    comparison.compare(fused_cases(dtype), DType::f32, settings);
  comparison.compare_steps(dtype, settings);
  return comparison.deviations;
}

std::vector<Deviation> compare_losses_with_cpu(Device& device) {
  Comparison comparison(device);
  for (const DType dtype : {DType::f32, DType::bf16}) comparison.compare(loss_cases(dtype), dtype, {});
  return comparison.deviations;
}

}  // namespace holdfast::checks

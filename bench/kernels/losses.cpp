// Each loss with its gradient: fused, and as `plain`, the same loss composed of the engine's plain ops.
#include "bench/reference/losses.h"

#include "bench/kernels/problem.h"
#include "engine/ops/losses.h"
#include "engine/ops/math.h"
#include "kernels/base/error.h"

namespace holdfast::bench {
namespace {

constexpr int kContrastiveClasses = 10;
constexpr int64_t kCheckedRows = 256;

struct LossDefinition {
  std::function<Tensor(const Tensor& z, const Tensor& other, PairForm form)> fused;
  std::function<Tensor(const Tensor& z, const Tensor& other)> plain;
  std::function<reference::LossValues(const reference::Logits& z, const Values& other)> exact;
  int heads = 1;
  double products_per_pair = 0;  // in units of `dim` operations
};

// Evenly spread, from the first to the last.
std::vector<int64_t> checked_rows(int64_t rows) {
  const int64_t count = std::min(rows, kCheckedRows);
  std::vector<int64_t> chosen(count);
  for (int64_t i = 1; i < count; ++i) chosen[i] = i * (rows - 1) / (count - 1);
  return chosen;
}

Input logits(Point& at) { return at.uniform({at["rows"], at["dim"]}, at.dtype, -4, 4); }

Problem loss_problem(Point& at, Input other, const LossDefinition& loss) {
  const double rows = at.number("rows");
  if (loss.products_per_pair > 0 && rows > kernels::kMaxPairRows) {  // before hours go into its reference
    fail(ErrorKind::usage, "a loss over pairs takes at most {} rows", kernels::kMaxPairRows);
  }
  Problem problem{.outputs = {{{}, DType::f32}}, .flops = loss.products_per_pair * rows * rows * at["dim"]};
  problem.inputs.push_back(logits(at));
  problem.inputs.push_back(std::move(other));
  problem.outputs.resize(1 + loss.heads, {problem.inputs[0].shape, at.dtype});
  problem.describe = [loss](const Tensors& in, std::string_view implementation) {
    const auto widened = [](const Tensor& x) { return x.dtype() == DType::bf16 ? cast(x, DType::f32) : x; };
    const PairForm form = implementation == "small"   ? PairForm::small
                          : implementation == "tiled" ? PairForm::tiled
                                                      : PairForm::automatic;
    const Tensor value =
        implementation == "plain" ? loss.plain(widened(in[0]), widened(in[1])) : loss.fused(in[0], in[1], form);
    Tensors results = gradients_of(value, {in.begin(), in.begin() + loss.heads});
    results.insert(results.begin(), value);
    return results;
  };
  problem.reference = [loss](const Inputs& in) {
    const std::vector<int64_t> wanted = checked_rows(in[0].shape[0]);
    const reference::LossValues exact = loss.exact({in[0].values, in[0].shape[1], wanted}, in[1].values);
    std::vector<Expected> expected{{{exact.loss}}};
    for (int head = 0; head < loss.heads; ++head) expected.push_back({exact.gradients[head], wanted});
    return expected;
  };
  return problem;
}

Tensor identity_like(const Tensor& z) {
  return one_hot(z.step().input<int32_t>(z.rows(), [](int64_t i) { return static_cast<int32_t>(i); }), z.rows());
}

Tensor cosines(const Tensor& z) {
  const Tensor u = z / sqrt(sum_each_row(z * z));
  return matmul(u, u, {.b = true});
}

Tensor one_minus(const Tensor& x) { return -1 * x + 1; }

Problem supcon_problem(Point& at) {
  const double temperature = at.number("temperature");
  const auto plain = [=](const Tensor& z, const Tensor& labels) {
    const Tensor diagonal = identity_like(z), classes = one_hot(labels, kContrastiveClasses);
    const Tensor log_p = log_softmax(1 / temperature * cosines(z) - 1e9 * diagonal);
    const Tensor positives = matmul(classes, classes, {.b = true}) - diagonal;
    return -1 * mean(sum_each_row(positives * log_p) / (relu(sum_each_row(positives) + -1) + 1));
  };
  return loss_problem(at, at.whole_numbers({at["rows"]}, DType::i32, kContrastiveClasses),
                      {[=](auto& z, auto& labels, PairForm form) { return supcon(z, labels, temperature, 1, form); },
                       plain, [=](auto& z, auto& labels) { return reference::supcon(z, labels, temperature); }, 1, 3});
}

Problem discrepancy_problem(Point& at) {
  const auto plain = [](const Tensor& z1, const Tensor& z2) {
    const Tensor diagonal = identity_like(z1);
    const auto log_similarity = [&](const Tensor& z) { return 2 * cosines(z) + -2 - diagonal; };
    const Tensor p = exp(log_similarity(z1)), log_q = log_similarity(z2);
    const Tensor terms = p * log_q + one_minus(p) * log(one_minus(exp(log_q)));
    return -1.0 / static_cast<double>(z1.rows()) * mean(sum_each_row(terms * one_minus(diagonal)));
  };
  return loss_problem(at, logits(at), {discrepancy, plain, reference::discrepancy, 2, 6});
}

Problem cross_entropy_problem(Point& at) {
  return loss_problem(
      at, at.whole_numbers({at["rows"]}, DType::i32, at["dim"]),
      {[](auto& z, auto& labels, PairForm) { return cross_entropy(z, labels); },
       [](auto& z, auto& labels) { return -1 * mean(pick(log_softmax(z), labels)); }, reference::cross_entropy});
}

Problem logit_kl_problem(Point& at) {
  const double temperature = at.number("temperature");
  const auto plain = [=](const Tensor& z, const Tensor& target) {
    const Tensor log_q = log_softmax(1 / temperature * target);
    return mean(sum_each_row(exp(log_q) * (log_q - log_softmax(1 / temperature * z))));
  };
  return loss_problem(at, logits(at),
                      {[=](auto& z, auto& target, PairForm) { return logit_kl(z, target, temperature); }, plain,
                       [=](auto& z, auto& target) { return reference::logit_kl(z, target, temperature); }});
}

Tensor squared_distances(const Tensor& a, const Tensor& b) {
  const Tensor difference = a - b;
  return sum_each_row(difference * difference);
}

Problem logit_mse_problem(Point& at) {
  const double share = 1 / at.number("dim");
  return loss_problem(
      at, logits(at),
      {[](auto& z, auto& target, PairForm) { return logit_mse(z, target); },
       [=](auto& z, auto& target) { return share * mean(squared_distances(z, target)); }, reference::logit_mse});
}

Problem logit_row_norm_problem(Point& at) {
  return loss_problem(
      at, logits(at),
      {[](auto& z, auto& target, PairForm) { return logit_row_norm(z, target); },
       [](auto& z, auto& target) { return mean(sqrt(squared_distances(z, target))); }, reference::logit_row_norm});
}

}  // namespace

std::vector<Benchmark> loss_benchmarks() {
  const Axis pair_rows{"rows", {32, 1024}}, rows{"rows", {32, 8192}}, dim{"dim", {128}};
  const std::vector<std::string> forms{"auto", "small", "tiled", "plain"}, fused_or_not{"auto", "plain"};
  return {{"supcon", {pair_rows, dim, {"temperature", {0.1}}}, supcon_problem, forms},
          {"discrepancy", {pair_rows, dim}, discrepancy_problem, forms},
          {"cross-entropy", {rows, dim}, cross_entropy_problem, fused_or_not},
          {"logit-kl", {rows, dim, {"temperature", {2}}}, logit_kl_problem, fused_or_not},
          {"logit-mse", {rows, dim}, logit_mse_problem, fused_or_not},
          {"logit-row-norm", {rows, dim}, logit_row_norm_problem, fused_or_not}};
}

}  // namespace holdfast::bench

#include "methods/prediction/predictor.h"

#include <cmath>
#include <numeric>

#include "engine/models/weights.h"
#include "kernels/base/error.h"
#include "kernels/gemm/dense.h"
#include "methods/trainer/inference.h"

namespace holdfast {
namespace {

// The CPU's folded convolutions are fp32. They beat bf16 on all but the matrix units of a few processors.
std::unique_ptr<Runtime> open_runtime(RuntimeOptions options, const Graph& graph) {
  auto runtime = std::make_unique<Runtime>(options);
  if (runtime->device().info().is_gpu || runtime->dtype() == DType::f32 ||
      options.precision != RuntimeOptions::Precision::automatic ||
      (graph.is_transformer() && kernels::cpu_gains_from_bf16())) {
    return runtime;
  }
  options.precision = RuntimeOptions::Precision::fp32;
  return std::make_unique<Runtime>(options);
}

}  // namespace

ModelInfo Predictor::info_of(const TensorFile& model) {
  ModelInfo info = ModelInfo::of(model);
  const Architecture architecture = architecture_of(model);
  const TensorSpec bias = architecture.head_tensors(architecture.graph())[1];
  if (architecture.outputs < std::ssize(info.classes) || model.find(bias.name) == nullptr) {
    fail(ErrorKind::data, "{} has no head for its {} classes", model.origin, info.classes.size());
  }
  return info;
}

Predictor::Predictor(const TensorFile& model, const RuntimeOptions& options)
    : info_(info_of(model)),
      options_(options),
      runtime_(open_runtime(options, architecture_of(model).graph())),
      network_(runtime_->device(), runtime_->dtype(), model, info_.size.height, info_.size.width),
      pipeline_(info_.size, info_.normalize, runtime_->dtype()) {}

void Predictor::logits(const std::byte* pixels, int64_t count, std::span<float> out) const {
  if (count < 0 || count > INT32_MAX || std::ssize(out) != count * outputs()) {
    fail(ErrorKind::usage, "there is room for {} logits, but {} images have {} each", out.size(), count, outputs());
  }
  const Dataset images{
      .size = info_.size, .labels = std::vector<int32_t>(count), .pixels = {std::shared_ptr<void>(), pixels}};
  std::unique_lock lock(mutex_);
  if (runtime_->device().info().is_gpu) return run(runtime_->executor(), images, out);

  std::list<Runtime> borrowed;
  if (idle_.empty()) idle_.emplace_back(open_cpu({.threads = options_.threads}), runtime_->dtype(), options_.executor);
  borrowed.splice(borrowed.begin(), idle_, idle_.begin());
  lock.unlock();
  run(borrowed.front().executor(), images, out);
  lock.lock();
  idle_.splice(idle_.begin(), borrowed);
}

void Predictor::run(Executor& executor, const Dataset& images, std::span<float> out) const {
  while (executor.uncollected() > 0) executor.collect();  // left by a call that failed
  std::vector<int32_t> rows(images.rows());
  std::iota(rows.begin(), rows.end(), 0);
  const ImageStore store(executor.device(), images, ImageStore::Placement::streamed);
  for_each_logits(
      executor, store, rows, Inference::batch_rows(executor.device().info(), network_.graph(), info_.size), outputs(),
      [&](const Batch& batch) { return network_.logits(pipeline_.unaugmented(batch)); },
      [&](size_t i, std::span<const float> row) { std::copy(row.begin(), row.end(), &out[i * row.size()]); });
}

std::vector<Guess> Predictor::likeliest(std::span<const float> logits, int count) const {
  const auto named = logits.first(info_.classes.size());
  const double largest = named[argmax(named)];
  double total = 0;
  for (const float logit : named) total += std::exp(logit - largest);
  if (!std::isfinite(total)) fail(ErrorKind::diverged, "the model's logits overflow; train it with a lower --lr");

  std::vector<int> labels(named.size());
  std::iota(labels.begin(), labels.end(), 0);
  std::vector<Guess> guesses(std::clamp<int64_t>(count, 0, std::ssize(labels)));
  std::partial_sort(labels.begin(), labels.begin() + std::ssize(guesses), labels.end(),
                    [&](int a, int b) { return named[a] != named[b] ? named[a] > named[b] : a < b; });
  for (size_t i = 0; i < guesses.size(); ++i) guesses[i] = {labels[i], std::exp(named[labels[i]] - largest) / total};
  return guesses;
}

}  // namespace holdfast

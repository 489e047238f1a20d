#include "bench/kernels/trial.h"

#include "engine/core/emit.h"
#include "engine/ops/math.h"

namespace holdfast::bench {
namespace {

constexpr int kWarmUpLaunches = 2;  // the first plans and tunes; the second is captured
constexpr int kFewestSamples = 3, kMostColdSamples = 25;
// A GPU ends a briefer launch before the host has made the next. bench/peer/loss_runner.py has the same two numbers.
constexpr double kBriefMs = 1;
constexpr int kLaunchesPerGraph = 50;

// Does nothing, but the engine sees a value reach a buffer, and so keeps the ops that make it.
struct Keep {
  const void* value;
  float* sink;

  bool operator==(const Keep&) const = default;
};
void run(auto& /*context*/, const Keep& /*keep*/) {}

template <class Array>
size_t bytes_of(const Array& array) {
  return array.shape.size() * size_of(array.dtype);
}

Values rows_of(std::span<const float> values, const Shape& shape, const std::vector<int64_t>& rows) {
  if (rows.empty()) return {values.begin(), values.end()};
  Values chosen;
  for (const int64_t row : rows) {
    const auto part = values.subspan(row * shape.row_size(), shape.row_size());
    chosen.insert(chosen.end(), part.begin(), part.end());
  }
  return chosen;
}

// A benchmark is of its own kernels, and not of the one that stands in for several.
ExecutorSettings one_launch_each(ExecutorSettings settings) {
  settings.fused_heads = false;
  return settings;
}

Timing time_for(double seconds, const std::function<void(int times)>& run) {
  const double fit = 1e3 * seconds / time_repetitions(1, run).median_ms;
  return time_repetitions(static_cast<int>(std::clamp<double>(fit, kFewestSamples, 1e7)), run);
}

}  // namespace

Trial::Trial(Device& device, const ExecutorSettings& settings, const Problem& problem, Describe describe)
    : problem_(problem),
      describe_(std::move(describe)),
      sink_(device, {1}, DType::f32, {}),
      settings_(one_launch_each(settings)),
      executor_(device, settings_) {
  for (const auto& [shape, dtype, values] : problem.inputs) {
    inputs_.push_back(reference::upload(device, shape, dtype, values));
  }
}

Tensors Trial::describe_into(Step& step) {
  tensors_.clear();
  for (const Buffer& input : inputs_) tensors_.push_back(step.tensor(input));
  return describe_(tensors_);
}

double Trial::error(const std::vector<Expected>& expected) {
  // Every temporary starts as NaN, so an output that is not written cannot pass on what an earlier trial left there.
  Executor executor(executor_.device(), one_launch_each({.isolate_temporaries = true}));
  Step& step = executor.begin();
  const Tensors fresh = describe_into(step);
  auto next = fresh.begin();
  for (const Output& output : problem_.outputs) {
    assign(step.output(output.shape), output.in_place >= 0 ? step.tensor(inputs_[output.in_place]) : *next++);
  }
  executor.submit();

  std::span<const float> rest = executor.collect();
  double worst = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const Shape& shape = problem_.outputs[i].shape;
    const Values got = rows_of(rest.first(shape.size()), shape, expected[i].rows);
    // A loss is measured against 1 at least; a gradient, which shrinks as rows are added, against only itself.
    const bool is_all_zero = expected[i].values == Values(got.size());
    worst =
        std::max(worst, reference::relative_error(got, expected[i].values, shape.rank() == 0 || is_all_zero ? 1 : 0));
    rest = rest.subspan(shape.size());
  }
  return worst;
}

const Step& Trial::submit_to(Executor& executor) {
  Step& step = executor.begin();
  const Tensor sink = step.tensor(sink_);
  for (const Tensor& output : describe_into(step)) emit(step, Keep{output.in(), sink.out()});
  executor.submit();
  return step;
}

void Trial::launch(int times) {
  for (int i = 0; i < times; ++i) submit_to(executor_);
  executor_.device().synchronize();
}

std::optional<Timing> Trial::time_in_one_graph(double seconds) {
  Device& device = executor_.device();
  ExecutorSettings op_by_op = settings_;
  op_by_op.graphs = false;
  Executor executor(device, op_by_op);
  if (!submit_to(executor).feed().empty()) return std::nullopt;  // an upload waits for the host, so cannot be captured
  const auto graph = device.capture([&] {
    for (int i = 0; i < kLaunchesPerGraph; ++i) submit_to(executor);
  });
  const auto replay = [&](int times) {
    for (int i = 0; i < times; ++i) graph();
    device.synchronize();
  };
  replay(1);
  const auto [median, low, high] = time_for(seconds, replay);
  return Timing{median / kLaunchesPerGraph, low / kLaunchesPerGraph, high / kLaunchesPerGraph};
}

Timing Trial::time_warm(double seconds) {
  launch(kWarmUpLaunches);
  const auto launches = [this](int times) { launch(times); };
  if (executor_.device().info().is_gpu && settings_.graphs && time_repetitions(1, launches).median_ms < kBriefMs) {
    if (const std::optional<Timing> timing = time_in_one_graph(seconds)) return *timing;
  }
  return time_for(seconds, launches);
}

Timing Trial::time_cold(double seconds, LargeCopy& eviction) {
  launch(kWarmUpLaunches);
  std::vector<double> samples;
  for (double spent = 0; samples.size() < kFewestSamples || (samples.size() < kMostColdSamples && spent < seconds);) {
    eviction.run();
    spent += samples.emplace_back(time_repetitions(1, [this](int times) { launch(times); }).median_ms) / 1e3;
  }
  return Timing::of(samples);
}

size_t Trial::extra_bytes() const {
  size_t bytes = executor_.arena_bytes();
  for (const Output& output : problem_.outputs) bytes -= output.in_place >= 0 ? 0 : std::min(bytes, bytes_of(output));
  return bytes;
}

double bytes_moved(const Problem& problem) {
  size_t bytes = 0;
  for (const Input& input : problem.inputs) bytes += bytes_of(input);
  for (const Output& output : problem.outputs) bytes += bytes_of(output);
  return static_cast<double>(bytes);
}

}  // namespace holdfast::bench

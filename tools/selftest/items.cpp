#include "tools/selftest/items.h"

#include "bench/kernels/trial.h"
#include "bench/reference/definition.h"
#include "bench/reference/layers.h"
#include "bench/reference/run.h"
#include "bench/step.h"
#include "engine/checks/card.h"
#include "engine/checks/transformer_cases.h"
#include "engine/io/scratch_folder.h"
#include "kernels/base/error.h"
#include "tools/selftest/golden_files.h"

namespace holdfast::selftest {
namespace {

constexpr int kCheckSeconds = 120;
constexpr int kStepSeconds = 600;  // a card tunes its convolutions first

// Ragged, and small enough for the references. An axis that is not here keeps its first default.
const std::map<std::string, double> kSizes{{"rows", 37},     {"dim", 19},     {"batch", 11}, {"size", 7},
                                           {"channels", 16}, {"filters", 32}, {"count", 99}};

constexpr const char* kPredictionSwitch = "fused-prediction";  // no training step sees it

struct PapersStep {
  std::string name;
  Settings settings;
  bool suits_cpu;  // the others take a CPU minutes, and gigabytes
};

const std::vector<PapersStep> kPapersSteps{
    {"dare 32x32", {{"method", "dare"}, {"stage", "refinement"}}, true},
    {"clue 32x32", {{"method", "clue"}, {"stage", "train"}, {"stem", "imagenet"}}, true},
    {"dare 64x64", {{"method", "dare"}, {"stage", "refinement"}, {"image-size", "64"}}, false},
    {"clue 224x224",
     {{"method", "clue"}, {"stage", "train"}, {"stem", "imagenet"}, {"image-size", "224"}, {"batch-size", "64"}},
     false}};

checks::OpCase defined_folded_convolution(DType dtype) {
  checks::OpCase op = checks::folded_convolution_case(dtype);
  op.definition = [](const checks::Arrays& in) {
    const auto extent = [&](int input, int axis) { return static_cast<int>(in[input].shape[axis]); };
    const kernels::ConvolutionShape shape{
        extent(0, 0), extent(0, 1), extent(0, 2), extent(0, 3), extent(1, 0), extent(1, 1), 1};
    reference::Values y =
        reference::convolution({shape, kernels::ConvolutionPass::forward}, in[0].values, in[1].values);
    for (size_t i = 0; i < y.size(); ++i) y[i] = std::max(0.0, y[i] + in[2][i % shape.out_channels] + in[3][i]);
    return y;
  };
  return op;
}

// The device under test. Only the timed steps have their convolutions tuned.
struct Subject {
  RuntimeOptions options;
  std::optional<int> card;

  std::unique_ptr<Device> open() const {
    return card ? open_untuned_cuda(*card) : open_cpu({.threads = options.threads});
  }
};

Findings check_op_cases(const Subject& subject, const std::vector<checks::OpCase>& cases, DType dtype) {
  Runtime runtime(subject.open(), dtype, {.isolate_temporaries = true, .fused_heads = false});
  Findings findings;
  for (const checks::OpCase& op : cases) {
    checks::numbers() = Random(0, op.name);
    for (checks::Deviation& deviation : reference::compare_with_definition(runtime, op))
      findings.deviations.push_back(std::move(deviation));
  }
  return findings;
}

Findings check_benchmark(const Subject& subject, const bench::Benchmark& benchmark, DType dtype) {
  const std::unique_ptr<Device> device = subject.open();
  std::vector<bench::Coordinate> place;
  place.reserve(benchmark.axes.size());
  for (const auto& [axis, defaults] : benchmark.axes)
    place.push_back({axis, kSizes.contains(axis) ? kSizes.at(axis) : defaults[0]});
  bench::Point at(device->info(), dtype, place);
  const bench::Problem problem = benchmark.make(at);
  const std::vector<bench::Expected> expected = problem.reference(problem.inputs);
  Findings findings;
  for (const std::string& form : benchmark.implementations) {
    bench::Trial trial(*device, {}, problem, [&](const bench::Tensors& in) { return problem.describe(in, form); });
    findings.deviations.push_back(
        {fmt::format("{} ({})", benchmark.name, form), trial.error(expected), bench::tolerance_of(problem, dtype)});
  }
  return findings;
}

void add_ops(std::vector<Item>& items, const Subject& subject, DType dtype) {
  const auto add = [&](const std::string& op, std::function<Findings()> run) {
    items.push_back({fmt::format("op {} {}", op, name_of(dtype)), kCheckSeconds, std::move(run)});
  };
  std::map<std::string, std::vector<checks::OpCase>> by_name;
  std::vector<checks::OpCase> defined = checks::math_cases(dtype);
  defined.push_back(defined_folded_convolution(dtype));
  std::ranges::move(checks::transformer_cases(dtype), std::back_inserter(defined));
  for (checks::OpCase& op : defined) by_name[op.name].push_back(std::move(op));
  for (const auto& named : by_name) add(named.first, [=] { return check_op_cases(subject, named.second, dtype); });

  for (const auto& benchmarks :
       {bench::loss_benchmarks(), bench::layer_benchmarks(), bench::elementwise_benchmarks()}) {
    for (const bench::Benchmark& benchmark : benchmarks) {
      if (dtype == DType::bf16 && !benchmark.has_bf16) continue;
      const std::string name = benchmark.name + (by_name.contains(benchmark.name) ? " kernel" : "");
      add(name, [=] { return check_benchmark(subject, benchmark, dtype); });
    }
  }
}

void add_method(std::vector<Item>& items, const Subject& subject, const std::string& run, DType dtype) {
  items.push_back({fmt::format("method {} {}", run, name_of(dtype)), kCheckSeconds, [=] {
                     const ScratchFolder golden;
                     write_golden_files(golden.path());
                     return Findings{reference::Run(golden.path(), run).compare(subject.open(), dtype)};
                   }});
}

void add_step(std::vector<Item>& items, const std::string& name, const Settings& settings) {
  items.push_back({"step " + name, kStepSeconds,
                   [=] { return Findings{.timing = bench::time_steps(settings).stages.at(0).timing}; }});
}

void add_steps(std::vector<Item>& items, const Subject& subject, const DeviceInfo& device) {
  for (const PapersStep& step : kPapersSteps) {
    if (!device.is_gpu && !step.suits_cpu) continue;
    Settings settings = step.settings;
    settings.insert({{"variant", "published"},
                     {"device", device.name},
                     {"threads", std::to_string(subject.options.threads)},
                     {"steps", device.is_gpu ? "200" : "3"}});
    add_step(items, step.name, settings);
    if (!device.is_gpu) continue;  // the switches change nothing there
    for (const auto& [name, usual] : checks::switches_of(subject.options)) {
      if (name == kPredictionSwitch) continue;
      Settings flipped = settings;
      flipped[name] = usual == "on" ? "off" : "on";
      add_step(items, fmt::format("{} {}={}", step.name, name, flipped[name]), flipped);
    }
    for (const char* value : {"on", "off"}) {
      Settings predicting = settings;
      predicting["stage"] = "prediction";
      predicting[kPredictionSwitch] = value;
      add_step(items, fmt::format("{} prediction {}={}", step.name, kPredictionSwitch, value), predicting);
    }
  }
}

}  // namespace

Selftest selftest_for(const RuntimeOptions& options) {
  Subject subject{options, card_of(options)};
  Selftest selftest;
  try {
    selftest.device = subject.open()->info();
  } catch (const Error&) {
    if (options.device != "auto") throw;
    subject.card.reset();
    selftest.device = subject.open()->info();
  }
  std::vector<DType> dtypes{DType::f32};
  if (selftest.device.has_bf16) dtypes.push_back(DType::bf16);

  std::vector<Item>& items = selftest.items;
  if constexpr (HOLDFAST_HAS_CUDA) {
    for (const DType dtype : dtypes) {
      if (!subject.card) continue;
      items.push_back({fmt::format("card {}", name_of(dtype)), kCheckSeconds,
                       [=] { return Findings{checks::check_card(*subject.card, dtype, subject.options)}; }});
    }
  }
  for (const DType dtype : dtypes) add_ops(items, subject, dtype);
  for (const std::string& run : reference_run_names()) add_method(items, subject, run, DType::f32);
  if (selftest.device.has_bf16) add_method(items, subject, "dare-paper", DType::bf16);
  add_steps(items, subject, selftest.device);
  return selftest;
}

}  // namespace holdfast::selftest

#include "bench/step.h"

#include <sys/resource.h>

#include "bench/dry_h100.h"
#include "engine/infer/folded_model.h"
#include "kernels/backend/host/threads.h"
#include "kernels/base/error.h"
#include "methods/trainer/config.h"
#include "methods/trainer/data_options.h"
#include "methods/trainer/learner.h"

namespace holdfast::bench {
namespace {

constexpr int kWarmUpSteps = 2;  // the first plans and tunes; the second is captured
constexpr int kDistinctImages = 256;
constexpr int kPlannedSteps = 32;                  // enough to see both sides of a method's coins
constexpr const char* kPrediction = "prediction";  // a stage that is measured only when it is asked for

// The first domain only fills the replay memory. The second lasts for all the steps of a stage.
Dataset random_domains(const StepOptions& options, int64_t first_rows, int64_t second_rows) {
  Dataset data{.size = *options.image_size, .classes = std::vector<std::string>(options.classes)};
  Random random(0, "bench");
  const int64_t bytes = kDistinctImages * data.size.bytes();
  const auto pixels = allocate_host(bytes, {"the benchmark's images", "lower --image-size"});
  std::generate_n(pixels.get(), bytes, [&] { return static_cast<std::byte>(random.bits()); });
  data.pixels = pixels;
  for (int i = 0; i < kDistinctImages; ++i) data.labels.push_back(static_cast<int32_t>(random.below(options.classes)));
  for (const int64_t rows : {first_rows, second_rows}) {
    Domain& domain = data.domains.emplace_back(Domain{"random"});
    for (int64_t i = 0; i < rows; ++i) domain.train.push_back(static_cast<int32_t>(i % kDistinctImages));
  }
  return data;
}

// A Learner that can be taken through each stage that the options ask for.
class Workload {
 public:
  using Run = std::function<void(int steps)>;
  using Measure = std::function<void(const std::string& stage, const Run& run)>;

  Workload(Runtime& runtime, LearnerConfig& config, const StepOptions& options)
      : options_(options),
        dtype_(runtime.dtype()),
        batch_(config.method.options->batch_size),
        data_(settle_data(config)),
        learner_(runtime, data_, config.resolve_defaults(data_, [](const std::string&) {}), config.method, {}),
        what_(fmt::format("{}, {}, width {}, {}", config.describe_method(), config.options.at("backbone").text(),
                          learner_.method().evaluated().architecture().width, to_string(data_.size))) {}

  const std::string& what() const { return what_; }
  int batch() const { return batch_; }

  void for_each_stage(const Measure& measure) {
    if (options_.stage == kPrediction) return measure_prediction(measure);
    std::vector<std::string> stages;
    for (const Epoch& epoch : learner_.method().schedule(1)) {
      if (std::find(stages.begin(), stages.end(), epoch.stage) == stages.end()) stages.emplace_back(epoch.stage);
    }
    stages.emplace_back("evaluation");
    if (!options_.stage.empty() && std::find(stages.begin(), stages.end(), options_.stage) == stages.end()) {
      fail(ErrorKind::usage, "--stage must be {}|{}, not '{}'", fmt::join(stages, "|"), kPrediction, options_.stage);
    }
    const auto is_wanted = [&](const std::string& stage) { return options_.stage.empty() || options_.stage == stage; };

    if (options_.stage != stages.back()) {
      learner_.begin_task(0);
      learner_.begin_epoch(0);
      while (learner_.advance() > 0) continue;
      learner_.end_task();
      learner_.begin_task(1);
    }
    for (size_t epoch = 0; epoch + 1 < stages.size(); ++epoch) {
      if (!is_wanted(stages[epoch])) continue;
      learner_.begin_epoch(epoch);
      measure(stages[epoch], [&](int steps) {
        for (int i = 0; i < steps; ++i) learner_.advance();
        learner_.finish_steps();
      });
    }
    if (!is_wanted(stages.back())) return;
    measure(stages.back(), [&](int batches) {
      learner_.inference().for_each_logits(rows_of(batches), batch_, [](size_t, std::span<const float>) {});
    });
  }

 private:
  std::span<const int32_t> rows_of(int batches) const {
    return std::span(data_.domains[1].train).first(int64_t{batches} * batch_);
  }

  // With BatchNorm folded into the convolutions, as in `holdfast predict`.
  void measure_prediction(const Measure& measure) {
    const Inference inference = learner_.inference();
    const FoldedModel network(inference.executor.device(), dtype_, inference.network.save(), data_.size.height,
                              data_.size.width);
    measure(kPrediction, [&](int batches) {
      for_each_logits(
          inference.executor, inference.images, rows_of(batches), batch_, network.architecture().outputs,
          [&](const Batch& batch) { return network.logits(inference.pipeline.unaugmented(batch)); },
          [](size_t, std::span<const float>) {});
    });
  }

  Dataset settle_data(LearnerConfig& config) const {
    config.options.suggest("epochs", 3);  // one of each stage
    if (config.options.has("sampling")) config.options.suggest("sampling", "reservoir");
    const int64_t memory =
        config.options.has("buffer-size") ? std::get<int64_t>(config.options.at("buffer-size").get()) : 0;
    return random_domains(options_, round_up(memory + 1, batch_),
                          int64_t{batch_} * (kWarmUpSteps + options_.steps + 1));
  }

  const StepOptions& options_;
  DType dtype_;
  int batch_;
  Dataset data_;
  Learner learner_;
  std::string what_;
};

size_t peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * size_t{1024};
}

}  // namespace

void StepOptions::declare(OptionList& list) {
  declare_image_size(list, image_size);
  list.add("classes", classes, "outputs of each head").at_least(1).at_most(1e6);
  list.add("steps", steps, "timed per stage").at_least(1).at_most(1e5).by_default("500 on a GPU, 5 on the CPU");
  list.add("stage", stage, "time only this one; 'evaluation' and 'prediction' are stages too").by_default("all");
  list.add("profile", profile, {"off", "on"}, "also time each kernel of a step");
}

StepReport time_steps(const Settings& settings) {
  StepOptions options;
  LearnerConfig config(settings, [&](OptionList& list) { options.declare(list); });
  config.read_initial_weights();
  Runtime runtime(config.runtime);
  const DeviceInfo& device = runtime.device().info();
  const size_t free_at_start = runtime.device().free_memory();
  config.options.suggest("steps", device.is_gpu ? 500 : 5);
  Workload workload(runtime, config, options);

  StepReport report{.what = workload.what(),
                    .device = runtime.describe(),
                    .precision = runtime.precision(),
                    .threads = config.runtime.threads};
  workload.for_each_stage([&](const std::string& stage, const Workload::Run& run) {
    run(kWarmUpSteps);
    report.stages.push_back({stage, workload.batch(), options.steps, time_repetitions(options.steps, run)});
    if (!options.profile) return;
    runtime.executor().set_profile(&report.stages.back().profile);
    run(1);
    runtime.executor().set_profile(nullptr);
  });
  const size_t free_now = std::min(free_at_start, runtime.device().free_memory());
  report.peak_memory_bytes = device.is_gpu ? free_at_start - free_now : peak_resident_bytes();
  return report;
}

StepPlan plan_steps(const Settings& settings) {
  StepOptions options{.steps = kPlannedSteps};
  LearnerConfig config(settings, [&](OptionList& list) { options.declare(list); });
  config.read_initial_weights();
  auto card = std::make_unique<DryH100>();
  const DType dtype = apply_precision(config.runtime.precision, *card);
  Runtime runtime(std::move(card), dtype, config.runtime.executor);
  Workload workload(runtime, config, options);

  StepPlan plan{workload.what(), runtime.precision()};
  workload.for_each_stage([&](const std::string& stage, const Workload::Run& run) {
    run(1);  // the first also casts the filters
    StepCounts most;
    for (int i = 0; i < options.steps; ++i) {
      run(1);
      if (runtime.executor().last_counts().launches > most.launches) most = runtime.executor().last_counts();
    }
    plan.stages.push_back({stage, most});
  });
  return plan;
}

}  // namespace holdfast::bench

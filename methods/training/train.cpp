#include "methods/training/train.h"

#include <fmt/format.h>

#include <chrono>

#include "kernels/common/error.h"
#include "methods/training/data_options.h"
#include "methods/training/model_file.h"

namespace holdfast {
namespace {

// Small enough for well under a minute on two cores.
const Settings kDemoDefaults = {{"width", "16"}, {"epochs", "12"}};

Dataset load(TrainOptions& run, LearnerConfig& config, const TrainObserver& observer) {
  if (config.preset != nullptr) run.data.benchmark = config.preset->name;
  run.data.seed = config.seed;
  run.data.threads = config.runtime.threads;
  if (config.blueprint.architecture.stem == Stem::imagenet) run.data.largest_side = 224;
  Dataset data = load_dataset(run.data, observer.loading);
  run.data.image_size = data.size;
  run.data.domains.clear();
  for (const Domain& domain : data.domains) run.data.domains.push_back(domain.name);
  return data;
}

Results empty_results(const LearnerConfig& config, const Dataset& data, const Dataset& lessons, const Learner& learner,
                      const Runtime& runtime) {
  Results results{.method = config.method_name,
                  .classes = data.classes,
                  .parameters = learner.method().parameter_count(),
                  .device = runtime.describe()};
  for (const Option& option : config.options.options()) results.options.emplace_back(option.name, option.get());
  for (const Domain& domain : data.domains) results.domains.push_back(domain.name);
  for (const Domain& lesson : lessons.domains) results.lessons.push_back(lesson.name);
  return results;
}

// Tells what the run will do, and returns its work in units of Epoch::cost.
double announce(const LearnerConfig& config, const Dataset& data, Learner& learner, const Results& results,
                const TrainObserver& observer) {
  int64_t steps = 0;
  size_t train_count = 0, test_count = 0;
  double work = 0;
  for (int domain = 0; domain < std::ssize(data.domains); ++domain) {
    const int64_t per_epoch = learner.batches_per_epoch(domain);
    if (per_epoch == 0) {
      fail(ErrorKind::data, "the domain {} has one training picture, too few at this --image-size",
           data.domains[domain].name);
    }
    train_count += data.domains[domain].train.size();
    test_count += data.domains[domain].test.size();
    for (const Epoch& epoch : learner.method().schedule(domain)) {
      steps += per_epoch * learner.method().updates_per_batch(domain);
      work += static_cast<double>(per_epoch) * epoch.cost;
    }
  }
  const Architecture& network = learner.method().evaluated().architecture();
  observer.plan(fmt::format("data:    {} classes in {}; {} training and {} test pictures of {}", data.classes.size(),
                            fmt::join(results.domains, ", "), train_count, test_count, to_string(data.size)));
  observer.plan(fmt::format("method:  {}; {} epochs a domain in batches of {}, {} steps in all",
                            config.describe_method(), config.method.options->epochs, config.method.options->batch_size,
                            steps));
  if (config.preset != nullptr)
    observer.plan(fmt::format("preset:  {}; values are {}", config.preset->name, config.method_values));
  observer.plan(fmt::format("network: ResNet-18 of width {} with the {} stem, from {}", network.width,
                            network.stem == Stem::small ? "small" : "imagenet",
                            config.init == "random" ? "random weights" : config.init));
  observer.plan("device:  " + results.device);
  return work;
}

}  // namespace

Dataset lessons_of(Dataset data, const MethodOptions& method) {
  if (!method.joins_domains) return data;
  Domain all{"all domains"};
  for (const Domain& domain : data.domains) {
    all.train.insert(all.train.end(), domain.train.begin(), domain.train.end());
    all.test.insert(all.test.end(), domain.test.begin(), domain.test.end());
  }
  data.domains = {all};
  return data;
}

void TrainOptions::declare(OptionList& list) {
  list.add("data", data.source, "the data set, or 'demo' for generated pictures")
      .by_default("required, unless a preset's was fetched");
  list.add("out", out, "the run folder to create").by_default("none: required");
  declare_data_options(list, data);
}

Results train(const Settings& settings, const TrainObserver& observer, const Registry& registry) {
  const auto start = std::chrono::steady_clock::now();
  TrainOptions run;
  LearnerConfig config(
      settings, [&](OptionList& list) { run.declare(list); }, registry);
  if (run.data.source.empty() && config.preset == nullptr)
    fail(ErrorKind::usage, "--data is required: a data set, or 'demo'");
  if (run.out.empty()) fail(ErrorKind::usage, "--out is required: the folder for the model and its results");
  RunFolder::require_unused(run.out);
  if (run.data.source == "demo") {
    for (const auto& [name, text] : kDemoDefaults) config.options.suggest(name, text);
  }
  config.read_initial_weights();
  Runtime runtime(config.runtime);
  config.runtime.device = runtime.device().info().name;
  config.options.set("precision", name_of(runtime.dtype()));

  const Dataset data = load(run, config, observer), lessons = lessons_of(data, *config.method.options);
  const ModelInfo model{data.classes, data.size, config.blueprint.normalize};
  std::optional<RunFolder> folder;
  Learner learner(runtime, lessons, config.settle(lessons, observer.notice), config.method,
                  {observer.notice, [&](const StepRecord& record) { folder->append(record); }});
  Results results = empty_results(config, data, lessons, learner, runtime);
  const double work = announce(config, lessons, learner, results, observer);
  folder.emplace(run.out, learner.method().terms());

  Progress progress{.domain_count = static_cast<int>(lessons.domains.size())};
  for (int& domain = progress.domain_index; domain < progress.domain_count; ++domain) {
    progress.domain = lessons.domains[domain].name;
    progress.epoch_count = static_cast<int>(learner.begin_domain(domain));
    for (progress.epoch_index = 0; progress.epoch_index < progress.epoch_count; ++progress.epoch_index) {
      learner.begin_epoch(progress.epoch_index);
      progress.stage = learner.epoch().stage;
      while (const int64_t pictures = learner.advance()) {
        progress.pictures += pictures;
        progress.done += learner.epoch().cost / work;
        if (observer.progress(progress)) continue;
        learner.finish_steps();
        return results;
      }
    }
    learner.end_domain();

    std::vector<Score>& row = results.scores.emplace_back();
    for (const Domain& tested : data.domains) row.push_back(learner.score(tested.test));
    save_model(folder->model_path(), learner.method().evaluated(), model);
    results.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    folder->write(results);
    observer.domain_done(results);
  }
  return results;
}

}  // namespace holdfast

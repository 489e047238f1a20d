#include "methods/trainer/trainer.h"

#include <utility>

#include "data/scenario/tasks.h"
#include "kernels/base/error.h"
#include "methods/trainer/data_options.h"
#include "methods/trainer/storage/model_file.h"

namespace holdfast {
namespace {

// Small enough for well under a minute on two cores.
const Settings kDemoDefaults = {{"width", "16"}, {"epochs", "12"}};

std::string take(Settings& settings, const std::string& name) {
  const auto node = settings.extract(name);
  return node ? node.mapped() : "";
}

// A preset reads its own files in its own way, and no others.
bool is_read_by_preset(const std::string& path, const History& history) {
  const auto is_there = [&](const Source& source) {
    std::error_code absent;
    return !source.request.benchmark.empty() && std::filesystem::equivalent(path, source.request.source, absent);
  };
  return std::any_of(history.origins.begin(), history.origins.end(), [&](const Origin& origin) {
    return std::any_of(origin.sources.begin(), origin.sources.end(), is_there) ||
           (origin.digests && is_there(origin.digests->source));
  });
}

}  // namespace

Trainer::Trainer(const Settings& settings, History history, Environment environment)
    : observer_(std::move(environment.observer)),
      config_(settings, [&](OptionList& list) { options_.declare(list); }),
      scenario_(std::move(history), options_.request_for(config_), std::move(environment.load), observer_.loading) {}

std::unique_ptr<Trainer> Trainer::start(const Settings& settings, Environment environment) {
  const FetchWeights fetch_weights = environment.fetch_weights;
  std::unique_ptr<Trainer> trainer(new Trainer(settings, {}, std::move(environment)));
  LearnerConfig& config = trainer->config_;
  const std::string& source = trainer->options_.data.source;
  if (source.empty() && config.preset == nullptr) fail(ErrorKind::usage, "--data is required: a data set, or 'demo'");
  if (source == "demo") {
    for (const auto& [name, text] : kDemoDefaults) config.options.suggest(name, text);
  }
  config.read_initial_weights(fetch_weights);
  trainer->open_device();

  const DataRequest request = trainer->options_.request_for(config);
  if (config.init != "random") {
    if (auto history = history_of_model(config.init, trainer->observer_.notice)) {
      trainer->scenario_.inherit(std::move(*history), request);
    }
  }
  trainer->scenario_.add(request, trainer->options_.together || config.method.options->joins_domains);
  trainer->make_learner(config.resolve_defaults(trainer->scenario_.tasks(), trainer->observer_.notice));
  trainer->announce();
  return trainer;
}

std::unique_ptr<Trainer> Trainer::resume(const Checkpoint& checkpoint, const Settings& changes,
                                         Environment environment) {
  const History& history = checkpoint.history;
  std::unique_ptr<Trainer> trainer(
      new Trainer(changed(with_bit_depth(history.results.settings()), changes, Changes::any_time), history,
                  std::move(environment)));
  trainer->open_device();
  Settings places = changes;
  trainer->scenario_.reload(take(places, "data"), take(places, "image-root"));
  trainer->load(checkpoint);
  trainer->announce();
  return trainer;
}

std::unique_ptr<Trainer> Trainer::extend(const Checkpoint& checkpoint, Settings changes, Environment environment) {
  const History& history = checkpoint.history;
  if (!changes.contains("data")) fail(ErrorKind::usage, "--data is required: the new domains");
  const std::string old_data = take(changes, "old-data");
  Settings stored =
      options_where(with_bit_depth(history.results.settings()), std::not_fn(&OptionScope::describes_data));
  stored["tasks"] = history.results.is_class_incremental() ? "1" : "0";
  std::unique_ptr<Trainer> trainer(
      new Trainer(changed(stored, changes, Changes::between_tasks), history, std::move(environment)));
  history.results.require_same_scenario(trainer->options_.data.tasks);
  if (trainer->config_.method.options->joins_domains) {
    fail(ErrorKind::usage,
         "a {} run has nothing that keeps what it knows; train the first domains with --together under another "
         "--method, and then it can learn more",
         trainer->config_.method_name);
  }
  trainer->open_device();
  DataRequest request = trainer->options_.request_for(trainer->config_);
  if (!is_read_by_preset(request.source, history)) request.benchmark.clear();
  if (!old_data.empty()) {
    trainer->scenario_.take_tests_from(
        {.source = old_data, .validation = request.validation, .skip_damaged = request.skip_damaged});
  }
  trainer->scenario_.add(request, trainer->options_.together);
  trainer->load(checkpoint);
  trainer->announce();

  trainer->scores_before_ = trainer->scenario_.score(*trainer->learner_);
  Results& results = trainer->scenario_.history().results;
  for (size_t domain = history.origins.size(); domain < results.domains.size(); ++domain) {
    results.accuracy.back()[domain] = trainer->scores_before_[domain].accuracy();
    results.balanced_accuracy.back()[domain] = trainer->scores_before_[domain].balanced_accuracy();
  }
  return trainer;
}

void Trainer::open_device() {
  try {
    runtime_.emplace(config_.runtime);
  } catch (const Error& error) {
    if (results().domains.empty() || error.kind() != ErrorKind::device) throw;
    fail(ErrorKind::device, "{}; with --device cpu the run goes on without it", error.what());
  }
  config_.runtime.device = runtime_->device().info().name;
  config_.options.set("precision", runtime_->precision());
}

void Trainer::make_learner(ModelConfig model_config) {
  const auto notify_callbacks = [this](const StepRecord& record) {
    for (const auto& callback : callbacks_) callback->step_done(record);
  };
  learner_.emplace(*runtime_, scenario_.tasks(), std::move(model_config), config_.method,
                   Learner::Observer{observer_.notice, notify_callbacks});

  History& history = scenario_.history();
  options_.data.image_size = scenario_.tasks().size;
  options_.data.bit_depth = scenario_.tasks().bit_depth;
  options_.data.domains = history.latest_data_domains();
  Results& results = history.results;
  results.method = config_.method_name;
  results.parameters = learner_->method().parameter_count();
  results.device = runtime_->describe();
  results.options.clear();
  for (const Option& option : config_.options.options()) {
    if (config_.uses(option.name)) results.options.emplace_back(option.name, option.get());
  }
}

void Trainer::load(const Checkpoint& checkpoint) {
  runtime_->device().repeat_choices(checkpoint.timed_choices);
  const Architecture& architecture = config_.model_config.architecture;
  const TensorSpec bias = architecture.head_tensors(architecture.graph())[1];
  const auto outputs = static_cast<int>(checkpoint.state.at("network/" + bias.name).floats().size());
  make_learner(config_.model_config_to_resume(scenario_.tasks(), outputs));
  learner_->load(checkpoint.state);
  State::loading_from(checkpoint.state)
      .require(!learner_->is_in_task() || learner_->position().task == results().tasks_learnt(), "position");
}

void Trainer::announce() {
  const Dataset& tasks = scenario_.tasks();
  const History& history = scenario_.history();
  const Position& now = learner_->position();
  int64_t steps = 0;
  size_t train_count = 0, test_count = 0;
  double work_left = 0;
  for (int task = history.first_latest_task; task < std::ssize(tasks.domains); ++task) {
    const int64_t per_epoch = learner_->batches_per_epoch(task);
    if (per_epoch == 0) {
      fail(ErrorKind::data, "the domain {} has one training image, too few at this --image-size",
           tasks.domains[task].name);
    }
    train_count += tasks.domains[task].train.size();
    test_count += tasks.domains[task].test.size();
    int64_t done = task < results().tasks_learnt()              ? INT64_MAX
                   : task == now.task && learner_->is_in_task() ? now.epoch * per_epoch + now.batch
                                                                : 0;
    for (const Epoch& epoch : learner_->method().schedule(task)) {
      const int64_t left = per_epoch - std::min(done, per_epoch);
      done -= per_epoch - left;
      steps += left * learner_->method().updates_per_batch(task);
      work_ += static_cast<double>(per_epoch) * epoch.cost;
      work_left += static_cast<double>(left) * epoch.cost;
    }
  }
  progress_ = {.task_count = results().task_count(), .done = 1 - work_left / work_};

  std::vector<std::string> names;
  for (const int domain : history.latest_domains()) {
    const Range classes = results().is_class_incremental() ? results().classes_of(domain) : Range();
    names.push_back(describe_task({.name = results().domains[domain], .classes = classes}, tasks.classes));
  }
  const Architecture& network = learner_->method().evaluated().architecture();
  observer_.plan(fmt::format("data:    {} classes in {}; {} training and {} test images of {}", tasks.classes.size(),
                             fmt::join(names, ", "), train_count, test_count, to_string(tasks.size)));
  observer_.plan(fmt::format("method:  {}; {} epochs a {} in batches of {}, {} steps to take",
                             config_.describe_method(), config_.method.options->epochs, results().noun(),
                             config_.method.options->batch_size, steps));
  if (config_.preset != nullptr) {
    observer_.plan(fmt::format("preset:  {}; values are {}", config_.preset->name, config_.method_values));
  }
  observer_.plan(fmt::format("network: {}, from {}", network.describe(),
                             now.steps > 0              ? fmt::format("step {}", now.steps)
                             : config_.init == "random" ? "random weights"
                                                        : config_.init));
  observer_.plan("device:  " + results().device);
}

void Trainer::advance() {
  Learner& learner = *learner_;
  const int task = results().tasks_learnt();
  if (!learner.is_in_task()) {
    learner.begin_task(task);
    learner.begin_epoch(0);
  }
  for (const auto& callback : callbacks_) callback->before_batch();
  progress_.images += learner.advance();
  for (const auto& callback : callbacks_) callback->after_batch();

  progress_.task = scenario_.tasks().domains[task].name;
  progress_.stage = learner.epoch().stage;
  progress_.task_index = task;
  progress_.epoch_index = learner.position().epoch;
  progress_.epoch_count = static_cast<int>(learner.epoch_count());
  progress_.done += learner.epoch().cost / work_;
  if (learner.position().batch < learner.batches_per_epoch(task)) return;

  for (const auto& callback : callbacks_) callback->epoch_done();
  if (progress_.epoch_index + 1 < progress_.epoch_count) return learner.begin_epoch(progress_.epoch_index + 1);
  learner.end_task();
  scenario_.history().results.add_row(scenario_.score(learner));
  for (const auto& callback : callbacks_) callback->task_done();
  update_seconds();
}

void Trainer::update_seconds() {
  const Clock::time_point since = std::exchange(counted_until_, Clock::now());
  scenario_.history().results.seconds += std::chrono::duration<double>(counted_until_ - since).count();
}

std::optional<Checkpoint> Trainer::checkpoint() {
  for (const auto& callback : callbacks_) callback->before_checkpoint();
  std::optional<TensorFile> state = learner_->save();
  if (!state) return std::nullopt;
  update_seconds();
  return Checkpoint{scenario_.history(), std::move(*state), runtime_->device().timed_choices()};
}

TensorFile Trainer::model() {
  const Dataset& tasks = scenario_.tasks();
  const int64_t known = learner_->context().known_classes();
  return model_of(learner_->method().evaluated(),
                  {{tasks.classes.begin(), tasks.classes.begin() + known},
                   tasks.size,
                   config_.model_config.normalize,
                   tasks.bit_depth.value_or(kFullBitDepth)},
                  results().is_class_incremental() ? std::optional(known) : std::nullopt);
}

}  // namespace holdfast

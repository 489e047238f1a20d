#include "methods/trainer/trainer.h"

#include <fmt/format.h>

#include <utility>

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

Course::Course(const Settings& settings, History history, Surroundings surroundings)
    : observer_(std::move(surroundings.observer)),
      config_(
          settings, [&](OptionList& list) { options_.declare(list); }, surroundings.registry),
      curriculum_(std::move(history), options_.request_for(config_), std::move(surroundings.load), observer_.loading) {}

std::unique_ptr<Course> Course::start(const Settings& settings, Surroundings surroundings) {
  std::unique_ptr<Course> course(new Course(settings, {}, std::move(surroundings)));
  LearnerConfig& config = course->config_;
  const std::string& source = course->options_.data.source;
  if (source.empty() && config.preset == nullptr) fail(ErrorKind::usage, "--data is required: a data set, or 'demo'");
  if (source == "demo") {
    for (const auto& [name, text] : kDemoDefaults) config.options.suggest(name, text);
  }
  config.read_initial_weights();
  course->open_device();

  const DataRequest request = course->options_.request_for(config);
  if (config.init != "random") {
    if (auto history = history_of_model(config.init, course->observer_.notice)) {
      course->curriculum_.inherit(std::move(*history), request);
    }
  }
  course->curriculum_.add(request, course->options_.together || config.method.options->joins_domains);
  course->make_learner(config.settle(course->curriculum_.lessons(), course->observer_.notice));
  course->announce();
  return course;
}

std::unique_ptr<Course> Course::resume(const Checkpoint& checkpoint, const Settings& changes,
                                       Surroundings surroundings) {
  const History& history = checkpoint.history;
  std::unique_ptr<Course> course(
      new Course(changed(history.results.settings(), changes, kResumeOptions), history, std::move(surroundings)));
  course->open_device();
  Settings places = changes;
  course->curriculum_.reload(take(places, "data"), take(places, "image-root"));
  course->load(checkpoint);
  course->announce();
  return course;
}

std::unique_ptr<Course> Course::extend(const Checkpoint& checkpoint, Settings changes, Surroundings surroundings) {
  const History& history = checkpoint.history;
  if (!changes.contains("data")) fail(ErrorKind::usage, "--data is required: the new domains");
  const std::string old_data = take(changes, "old-data");
  Settings stored = history.results.settings();
  for (const char* of_the_old_data : {"domains", "together", "image-root", "layout"}) stored.erase(of_the_old_data);
  std::unique_ptr<Course> course(new Course(changed(stored, changes, kLearnOptions), history, std::move(surroundings)));
  if (course->config_.method.options->joins_domains) {
    fail(ErrorKind::usage,
         "a {} run has nothing that keeps what it knows; train the first domains with --together under another "
         "--method, and then it can learn more",
         course->config_.method_name);
  }
  course->open_device();
  DataRequest request = course->options_.request_for(course->config_);
  if (!is_read_by_preset(request.source, history)) request.benchmark.clear();
  if (!old_data.empty()) {
    course->curriculum_.take_tests_from(
        {.source = old_data, .validation = request.validation, .skip_damaged = request.skip_damaged});
  }
  course->curriculum_.add(request, course->options_.together);
  course->load(checkpoint);
  course->announce();

  course->scores_before_ = course->curriculum_.score(*course->learner_);
  Results& results = course->curriculum_.history().results;
  for (size_t domain = history.origins.size(); domain < results.domains.size(); ++domain) {
    results.accuracy.back()[domain] = course->scores_before_[domain].accuracy();
    results.balanced_accuracy.back()[domain] = course->scores_before_[domain].balanced_accuracy();
  }
  return course;
}

void Course::open_device() {
  try {
    runtime_.emplace(config_.runtime);
  } catch (const Error& error) {
    if (results().domains.empty() || error.kind() != ErrorKind::device) throw;
    fail(ErrorKind::device, "{}; with --device cpu the run goes on without it", error.what());
  }
  config_.runtime.device = runtime_->device().info().name;
  config_.options.set("precision", name_of(runtime_->dtype()));
}

void Course::make_learner(Blueprint blueprint) {
  const auto tell_watchers = [this](const StepRecord& record) {
    for (const auto& watcher : watchers_) watcher->step_done(record);
  };
  learner_.emplace(*runtime_, curriculum_.lessons(), std::move(blueprint), config_.method,
                   Learner::Observer{observer_.notice, tell_watchers});

  History& history = curriculum_.history();
  options_.data.image_size = curriculum_.lessons().size;
  options_.data.domains.clear();
  for (const int domain : history.latest_domains()) {
    options_.data.domains.push_back(history.origins[domain].sources.back().name);
  }
  Results& results = history.results;
  results.method = config_.method_name;
  results.parameters = learner_->method().parameter_count();
  results.device = runtime_->describe();
  results.options.clear();
  for (const Option& option : config_.options.options()) results.options.emplace_back(option.name, option.get());
}

void Course::load(const Checkpoint& checkpoint) {
  runtime_->device().repeat_choices(checkpoint.timed_choices);
  const auto outputs = static_cast<int>(checkpoint.state.at("network/fc.bias").floats().size());
  make_learner(config_.go_on(curriculum_.lessons(), outputs));
  learner_->load(checkpoint.state);
  State::loading_from(checkpoint.state)
      .require(!learner_->is_in_domain() || learner_->position().domain == results().lessons_learnt(), "position");
}

void Course::announce() {
  const Dataset& lessons = curriculum_.lessons();
  const History& history = curriculum_.history();
  const Position& now = learner_->position();
  int64_t steps = 0;
  size_t train_count = 0, test_count = 0;
  double work_left = 0;
  for (int lesson = history.first_latest_lesson; lesson < std::ssize(lessons.domains); ++lesson) {
    const int64_t per_epoch = learner_->batches_per_epoch(lesson);
    if (per_epoch == 0) {
      fail(ErrorKind::data, "the domain {} has one training picture, too few at this --image-size",
           lessons.domains[lesson].name);
    }
    train_count += lessons.domains[lesson].train.size();
    test_count += lessons.domains[lesson].test.size();
    int64_t done = lesson < results().lessons_learnt()                ? INT64_MAX
                   : lesson == now.domain && learner_->is_in_domain() ? now.epoch * per_epoch + now.batch
                                                                      : 0;
    for (const Epoch& epoch : learner_->method().schedule(lesson)) {
      const int64_t left = per_epoch - std::min(done, per_epoch);
      done -= per_epoch - left;
      steps += left * learner_->method().updates_per_batch(lesson);
      work_ += static_cast<double>(per_epoch) * epoch.cost;
      work_left += static_cast<double>(left) * epoch.cost;
    }
  }
  progress_ = {.domain_count = results().lesson_count(), .done = 1 - work_left / work_};

  std::vector<std::string> names;
  for (const int domain : history.latest_domains()) names.push_back(results().domains[domain]);
  const Architecture& network = learner_->method().evaluated().architecture();
  observer_.plan(fmt::format("data:    {} classes in {}; {} training and {} test pictures of {}",
                             lessons.classes.size(), fmt::join(names, ", "), train_count, test_count,
                             to_string(lessons.size)));
  observer_.plan(fmt::format("method:  {}; {} epochs a domain in batches of {}, {} steps to take",
                             config_.describe_method(), config_.method.options->epochs,
                             config_.method.options->batch_size, steps));
  if (config_.preset != nullptr) {
    observer_.plan(fmt::format("preset:  {}; values are {}", config_.preset->name, config_.method_values));
  }
  observer_.plan(fmt::format("network: ResNet-18 of width {} with the {} stem, from {}", network.width,
                             network.stem == Stem::small ? "small" : "imagenet",
                             now.steps > 0              ? fmt::format("step {}", now.steps)
                             : config_.init == "random" ? "random weights"
                                                        : config_.init));
  observer_.plan("device:  " + results().device);
}

void Course::advance() {
  Learner& learner = *learner_;
  const int lesson = results().lessons_learnt();
  if (!learner.is_in_domain()) {
    learner.begin_domain(lesson);
    learner.begin_epoch(0);
  }
  for (const auto& watcher : watchers_) watcher->before_batch();
  progress_.pictures += learner.advance();
  for (const auto& watcher : watchers_) watcher->after_batch();

  progress_.domain = curriculum_.lessons().domains[lesson].name;
  progress_.stage = learner.epoch().stage;
  progress_.domain_index = lesson;
  progress_.epoch_index = learner.position().epoch;
  progress_.epoch_count = static_cast<int>(learner.epoch_count());
  progress_.done += learner.epoch().cost / work_;
  if (learner.position().batch < learner.batches_per_epoch(lesson)) return;

  for (const auto& watcher : watchers_) watcher->epoch_done();
  if (progress_.epoch_index + 1 < progress_.epoch_count) return learner.begin_epoch(progress_.epoch_index + 1);
  learner.end_domain();
  curriculum_.history().results.add_row(curriculum_.score(learner));
  for (const auto& watcher : watchers_) watcher->lesson_done();
  update_seconds();
}

void Course::update_seconds() {
  const Clock::time_point since = std::exchange(counted_until_, Clock::now());
  curriculum_.history().results.seconds += std::chrono::duration<double>(counted_until_ - since).count();
}

std::optional<Checkpoint> Course::checkpoint() {
  for (const auto& watcher : watchers_) watcher->before_checkpoint();
  std::optional<TensorFile> state = learner_->save();
  if (!state) return std::nullopt;
  update_seconds();
  return Checkpoint{curriculum_.history(), std::move(*state), runtime_->device().timed_choices()};
}

TensorFile Course::model() {
  const Dataset& lessons = curriculum_.lessons();
  return model_of(learner_->method().evaluated(), {lessons.classes, lessons.size, config_.blueprint.normalize});
}

}  // namespace holdfast

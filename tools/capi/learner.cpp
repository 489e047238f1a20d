// Between calls a learner is only a run's image. Each holdfast_learn() opens a Trainer from it, as `holdfast learn`
// does from a folder, and replaces the image once that is finished; so a failure or a cancel has nothing to undo.
#include "data/limits.h"
#include "methods/trainer/storage/model_file.h"
#include "methods/trainer/storage/run_log.h"
#include "methods/trainer/trainer.h"
#include "tools/capi/boundary.h"
#include "tools/capi/domains.h"
#include "tools/capi/predictor.h"
#include "tools/capi/run_snapshot.h"

using namespace holdfast;
using namespace holdfast::capi;

namespace {

Settings learning_settings(holdfast_options options) {
  TrainOptions unused;
  OptionList of_runs;
  unused.declare(of_runs);
  Settings settings = settings_of(options);
  for (const auto& [name, text] : settings) {
    if ((of_runs.has(name) && !of_runs.at(name).scope.applies_in_memory) || name == "old-data") {
      fail(ErrorKind::usage, "the option {} concerns files, and belongs to the command line alone", name);
    }
  }
  return settings;
}

std::unique_ptr<Trainer> open_trainer(const RunSnapshot* image, Settings settings, const GivenDomains& given,
                                      const TrainObserver& observer) {
  Trainer::Environment environment{std::bind_front(&GivenDomains::load, &given), observer};
  settings["data"] = kInMemory;
  if (image == nullptr) return Trainer::start(settings, std::move(environment));

  const History& history = image->checkpoint.history;
  if (history.results.is_finished()) {
    settings["domains"] = "given";  // named domains are learnt even if they were before
    return Trainer::extend(image->checkpoint, settings, std::move(environment));
  }
  if (const std::vector<std::string> left = history.latest_data_domains(); given.count_to_learn() != left.size()) {
    fail(ErrorKind::usage, "the run stopped while learning {} domain(s) from {} on; give those again, to finish it",
         left.size(), left[0]);
  }
  settings.erase("data");
  for (const auto& [name, text] : history.results.settings()) {  // the call that was stopped may simply be repeated
    if (settings.contains(name) && settings[name] == text) settings.erase(name);
  }
  return Trainer::resume(image->checkpoint, settings, std::move(environment));
}

// What a Trainer has added to the image that it began from.
class Additions final : public Callback {
 public:
  Additions(Trainer& trainer, const RunSnapshot* before) : trainer_(trainer) {
    if (before != nullptr) added_ = {{.log_bytes = before->checkpoint.log_bytes}, before->model, before->steps};
    if (added_.steps.empty()) added_.steps = steps_header(trainer.learner().method());
  }

  void step_done(const StepRecord& record) override { append_step(added_.steps, record); }
  void task_done() override { added_.model = std::make_shared<TensorFile>(trainer_.model()); }

  RunSnapshot image() const {
    Checkpoint checkpoint = trainer_.checkpoint().value();  // first: it waits for the last steps' rows
    require_finite(checkpoint.state);
    checkpoint.log_bytes = added_.checkpoint.log_bytes;
    return {std::move(checkpoint), added_.model, added_.steps};
  }

 private:
  Trainer& trainer_;
  RunSnapshot added_;
};

// An image, and the summary that points into it.
struct LearnerState {
  explicit LearnerState(RunSnapshot of) : image(std::move(of)) {
    const Results& results = image.checkpoint.history.results;
    domains = c_strings(results.domains);
    classes = c_strings(results.classes);
    for (const Score& score : results.latest) {
      accuracy.push_back(score.accuracy());
      task_accuracy.push_back(score.task_accuracy());
    }
    summary = {.domain_count = static_cast<int32_t>(domains.size()),
               .domains = domains.data(),
               .accuracy = accuracy.data(),
               .class_count = static_cast<int32_t>(classes.size()),
               .classes = classes.data(),
               .is_finished = results.is_finished() ? 1 : 0,
               .task_accuracy = results.is_class_incremental() ? task_accuracy.data() : nullptr};
  }

  RunSnapshot image;
  std::vector<const char*> domains, classes;
  std::vector<double> accuracy, task_accuracy;
  holdfast_summary summary;
};

// Gives a variable a value until the end of the scope.
template <class Value>
class Scoped {
 public:
  Scoped(Value& variable, Value value) : variable_(variable = value) {}
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() { variable_ = {}; }

 private:
  Value& variable_;
};

}  // namespace

struct holdfast_learner {
  Settings pending;                         // the options of create or load, until a Trainer has stored them
  std::unique_ptr<LearnerState> knowledge;  // null before the first domain
  RunSnapshot::Ancestors ancestors;
  std::function<void(const std::string&)> notice;
  bool is_learning = false;
  const Additions* between_batches = nullptr;  // during the progress callback

  const RunSnapshot* image() const { return knowledge ? &knowledge->image : nullptr; }

  void learn(std::span<const holdfast_domain> domains, Settings settings, holdfast_progress_callback callback,
             void* user) {
    if (is_learning) fail(ErrorKind::usage, "the learner is already learning");
    const Scoped learning(is_learning, true);
    const GivenDomains given(domains,
                             knowledge ? image()->checkpoint.history.results.domains : std::span<const std::string>());
    settings.insert(pending.begin(), pending.end());
    TrainObserver observer;
    observer.notice = observer.loading.notice = [this](const std::string& text) {
      if (notice) notice(text);
    };
    const std::unique_ptr<Trainer> trainer = open_trainer(image(), std::move(settings), given, observer);
    auto owned = std::make_unique<Additions>(*trainer, image());
    const Additions* additions = owned.get();
    trainer->add_callback(std::move(owned));

    while (true) {
      trainer->advance();
      if (trainer->results().is_finished()) break;
      if (callback == nullptr) continue;
      const Progress& now = trainer->progress();
      const std::string task(now.task), stage(now.stage);
      const holdfast_progress progress{task.c_str(), stage.c_str(), now.epoch_index, now.epoch_count, now.done};
      const Scoped saveable(between_batches, additions);
      if (callback(&progress, user) != 0) throw Cancelled();
    }
    knowledge = std::make_unique<LearnerState>(additions->image());
    pending.clear();
  }

  void save(const std::filesystem::path& folder) {
    if (between_batches != nullptr) return between_batches->image().write(folder, ancestors);
    if (!knowledge) fail(ErrorKind::usage, "the learner has learnt nothing, so there is nothing to save");
    RunSnapshot(knowledge->image).write(folder, ancestors);
  }
};

holdfast_status holdfast_learner_create(holdfast_options options, holdfast_learner** learner) {
  return create(learner, [&] {
    Settings settings = learning_settings(options);
    TrainOptions unused;
    const LearnerConfig checked(settings, [&](OptionList& list) { unused.declare(list); });
    return settings;
  });
}

holdfast_status holdfast_learner_load(const char* folder, holdfast_options options, holdfast_learner** learner) {
  return create(learner, [&] {
    holdfast_learner loaded{settings_of(options)};
    runtime_options(loaded.pending);  // only to check them
    loaded.knowledge = std::make_unique<LearnerState>(RunSnapshot::read(required(folder, "folder"), loaded.ancestors));
    return loaded;
  });
}

void holdfast_learner_destroy(holdfast_learner* learner) { delete learner; }

holdfast_status holdfast_learner_on_notice(holdfast_learner* learner, holdfast_notice_callback callback, void* user) {
  return guarded([&] {
    required(learner, "learner")->notice = [callback, user](const std::string& text) {
      if (callback != nullptr) callback(text.c_str(), user);
    };
  });
}

holdfast_status holdfast_learn(holdfast_learner* learner, const holdfast_domain* domains, int32_t count,
                               holdfast_options options, holdfast_progress_callback callback, void* user) {
  return guarded([&] {
    if (count < 1 || count > limits::kDomains)
      fail(ErrorKind::usage, "count is {}, not 1 to {}", count, limits::kDomains);
    required(learner, "learner")
        ->learn(std::span(required(domains, "domains"), count), learning_settings(options), callback, user);
  });
}

holdfast_status holdfast_learner_save(holdfast_learner* learner, const char* folder) {
  return guarded([&] {
    if (*required(folder, "folder") == '\0') fail(ErrorKind::usage, "folder is empty");
    required(learner, "learner")->save(folder);
  });
}

const holdfast_summary* holdfast_learner_summary(const holdfast_learner* learner) {
  static constexpr holdfast_summary kNothingLearnt{.is_finished = 1};
  if (learner == nullptr) return nullptr;
  return learner->knowledge ? &learner->knowledge->summary : &kNothingLearnt;
}

holdfast_status holdfast_learner_predictor(const holdfast_learner* learner, holdfast_options options,
                                           holdfast_predictor** predictor) {
  return create_predictor(options, predictor, [&] {
    const RunSnapshot* image = required(learner, "learner")->image();
    if (image == nullptr || !image->model)
      fail(ErrorKind::usage, "the learner has no model until it finishes a domain");
    return *image->model;
  });
}

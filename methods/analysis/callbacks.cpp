#include "methods/analysis/callbacks.h"

#include <algorithm>
#include <cmath>

#include "kernels/base/format.h"
#include "methods/analysis/drift.h"
#include "methods/analysis/event_file.h"
#include "methods/analysis/examples.h"
#include "methods/analysis/files.h"
#include "methods/analysis/test_statistics.h"
#include "methods/core/replay_slots.h"

namespace holdfast {
namespace {

using Events = std::shared_ptr<EventFile>;  // null without --tensorboard

int64_t last_step(Trainer& trainer) { return trainer.learner().position().steps - 1; }

// What every run measures, for TensorBoard.
class EventCallback final : public Callback {
 public:
  EventCallback(Trainer& trainer, Events events)
      : trainer_(trainer), events_(std::move(events)), terms_(trainer.learner().method().terms()) {}

  void step_done(const StepRecord& record) override {
    std::vector<EventFile::Scalar> scalars{{"loss/total", record.loss}};
    for (size_t i = 0; i < terms_.size(); ++i) {
      if (const auto& term = record.terms[i]) scalars.push_back({fmt::format("loss/{}", terms_[i]), *term});
    }
    events_->write(record.step, scalars);
  }

  void task_done() override {
    const Results& results = trainer_.results();
    std::vector<EventFile::Scalar> scalars;
    for (const auto& [name, value] : results.named_metrics()) scalars.push_back({"scores/" + name, value});
    for (size_t domain = 0; domain < results.domains.size(); ++domain) {
      scalars.push_back({"accuracy/" + results.domains[domain], results.accuracy.back()[domain]});
    }
    std::erase_if(scalars, [](const EventFile::Scalar& scalar) { return std::isnan(scalar.value); });
    events_->write(last_step(trainer_), scalars);
  }

 private:
  Trainer& trainer_;
  Events events_;
  std::vector<std::string_view> terms_;
};

class TestCallback final : public Callback {
 public:
  TestCallback(Trainer& trainer, RunFolder& folder, Events events)
      : trainer_(trainer),
        learner_(trainer.learner()),
        events_(std::move(events)),
        epochs_(folder.log(kEpochsFileName, "step,lesson,epoch,domain,accuracy\n")),
        scores_(folder.log(kScoresFileName, "lesson,domain,pictures,accuracy,logit_norm,calibration_error\n")),
        calibration_(folder.log(kCalibrationFileName, "lesson,domain,bin,pictures,accuracy,confidence\n")),
        confusion_(folder.log(kConfusionFileName, "lesson,domain,label,predicted,pictures\n")),
        examples_(folder.log(kExamplesFileName)) {}

  void epoch_done() override {
    std::vector<EventFile::Scalar> scalars;
    trainer_.scenario().for_each_test(learner_, [&](size_t domain, const ImageStore& images, auto rows) {
      const double accuracy = measure(learner_, images, rows).accuracy();
      epochs_.append(
          fmt::format("{},{},{},{},{:.7g}\n", last_step(trainer_), task(), learner_.epoch().number, domain, accuracy));
      scalars.push_back({"epoch_accuracy/" + trainer_.results().domains[domain], accuracy});
    });
    if (events_) events_->write(last_step(trainer_), scalars);
  }

  void task_done() override {
    TestStatistics pooled;
    trainer_.scenario().for_each_test(learner_, [&](size_t domain, const ImageStore& images, auto rows) {
      const TestStatistics statistics = measure(learner_, images, rows, &pooled);
      write_scores(std::to_string(domain), statistics);
      for (const auto& [cell, count] : statistics.confusion) {
        confusion_.append(fmt::format("{},{},{},{},{}\n", task(), domain, cell.first, cell.second, count));
      }
      if (std::ranges::count(trainer_.results().tasks[task()], static_cast<int>(domain)) > 0 ||
          trainer_.results().is_finished()) {
        examples_.append(describe_examples(learner_, domain, images, rows));
      }
    });
    if (pooled.all.images > 0) write_scores("", pooled);
  }

 private:
  int task() const { return learner_.position().task; }

  void write_scores(const std::string& domain, const TestStatistics& statistics) {
    scores_.append(fmt::format("{},{},{},{:.7g},{:.7g},{:.7g}\n", task(), domain, statistics.all.images,
                               statistics.accuracy(), statistics.logit_norm(), statistics.calibration_error()));
    for (size_t i = 0; i < statistics.bins.size(); ++i) {
      const TestStatistics::Sums& bin = statistics.bins[i];
      if (bin.images == 0) continue;
      calibration_.append(fmt::format("{},{},{},{},{:.7g},{:.7g}\n", task(), domain, i, bin.images,
                                      bin.right / bin.images, bin.confidence / bin.images));
    }
  }

  Trainer& trainer_;
  Learner& learner_;
  Events events_;
  RunLog &epochs_, &scores_, &calibration_, &confusion_, &examples_;
};

class MemoryCallback final : public Callback {
 public:
  MemoryCallback(const Context& context, RunFolder& folder)
      : context_(context), log_(folder.log(kMemoryFileName, "lesson,entry_lesson,entry_epoch,label,pictures\n")) {}

  void task_done() override {
    const ReplaySlots& memory = *context_.memory();
    std::map<std::array<int32_t, 3>, int> counts;
    for (int slot = 0; slot < memory.capacity(); ++slot) {
      if (memory.tasks()[slot] == ReplaySlots::kUnused) continue;
      ++counts[{memory.tasks()[slot], memory.epochs()[slot], memory.labels()[slot]}];
    }
    for (const auto& [key, count] : counts) {
      const auto [entry_task, epoch, label] = key;
      log_.append(fmt::format("{},{},{},{},{}\n", context_.position().task, entry_task,
                              epoch == Position::kTaskEnd ? "" : std::to_string(epoch), label, count));
    }
  }

 private:
  const Context& context_;
  RunLog& log_;
};

}  // namespace

void add_callbacks(Trainer& trainer, RunFolder& folder) {
  const Events events = trainer.options().tensorboard ? std::make_shared<EventFile>(folder) : nullptr;
  if (events) trainer.add_callback(std::make_unique<EventCallback>(trainer, events));
  if (!trainer.options().analyze) return;

  trainer.add_callback(std::make_unique<TestCallback>(trainer, folder, events));
  RunLog* drift_log = &folder.log(kDriftFileName, "step,lesson,pictures,drift\n");
  trainer.add_callback(std::make_unique<DriftMeter>(trainer, [drift_log, events](const DriftMeter::Drift& drift) {
    drift_log->append(fmt::format("{},{},{},{:.7g}\n", drift.step, drift.task, drift.images, drift.mean_square));
    if (events) events->write(drift.step, std::array{EventFile::Scalar{"drift", drift.mean_square}});
  }));
  const Context& context = trainer.learner().context();
  if (context.memory() != nullptr && context.memory()->capacity() > 0) {
    trainer.add_callback(std::make_unique<MemoryCallback>(context, folder));
  }
}

}  // namespace holdfast

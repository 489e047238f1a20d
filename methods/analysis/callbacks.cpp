#include "methods/analysis/callbacks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "methods/analysis/drift.h"
#include "methods/analysis/event_file.h"
#include "methods/analysis/examples.h"
#include "methods/analysis/files.h"
#include "methods/analysis/named_metrics.h"
#include "methods/analysis/test_statistics.h"
#include "methods/core/replay_slots.h"

namespace holdfast {
namespace {

using Events = std::shared_ptr<EventFile>;  // null without --tensorboard

int64_t last_step(Course& course) { return course.learner().position().steps - 1; }

// What every run measures, for TensorBoard.
class EventWatcher final : public Watcher {
 public:
  EventWatcher(Course& course, Events events)
      : course_(course), events_(std::move(events)), terms_(course.learner().method().terms()) {}

  void step_done(const StepRecord& record) override {
    std::vector<EventFile::Scalar> scalars{{"loss/total", record.loss}};
    for (size_t i = 0; i < terms_.size(); ++i) {
      if (const auto& term = record.terms[i]) scalars.push_back({fmt::format("loss/{}", terms_[i]), *term});
    }
    events_->write(record.step, scalars);
  }

  void lesson_done() override {
    const Results& results = course_.results();
    std::vector<EventFile::Scalar> scalars;
    for (const auto& [name, value] : named_metrics(results)) scalars.push_back({"scores/" + name, value});
    for (size_t domain = 0; domain < results.domains.size(); ++domain) {
      scalars.push_back({"accuracy/" + results.domains[domain], results.accuracy.back()[domain]});
    }
    std::erase_if(scalars, [](const EventFile::Scalar& scalar) { return std::isnan(scalar.value); });
    events_->write(last_step(course_), scalars);
  }

 private:
  Course& course_;
  Events events_;
  std::vector<std::string_view> terms_;
};

class TestWatcher final : public Watcher {
 public:
  TestWatcher(Course& course, RunFolder& folder, Events events)
      : course_(course),
        learner_(course.learner()),
        events_(std::move(events)),
        epochs_(folder.log(kEpochsFileName, "step,lesson,epoch,domain,accuracy\n")),
        scores_(folder.log(kScoresFileName, "lesson,domain,pictures,accuracy,logit_norm,calibration_error\n")),
        calibration_(folder.log(kCalibrationFileName, "lesson,domain,bin,pictures,accuracy,confidence\n")),
        confusion_(folder.log(kConfusionFileName, "lesson,domain,label,predicted,pictures\n")),
        examples_(folder.log(kExamplesFileName)) {}

  void epoch_done() override {
    std::vector<EventFile::Scalar> scalars;
    course_.curriculum().for_each_test(learner_, [&](size_t domain, const PictureStore& pictures, auto rows) {
      const double accuracy = measure(learner_, pictures, rows).accuracy();
      epochs_.append(
          fmt::format("{},{},{},{},{:.7g}\n", last_step(course_), lesson(), learner_.epoch().number, domain, accuracy));
      scalars.push_back({"epoch_accuracy/" + course_.results().domains[domain], accuracy});
    });
    if (events_) events_->write(last_step(course_), scalars);
  }

  void lesson_done() override {
    TestStatistics pooled;
    course_.curriculum().for_each_test(learner_, [&](size_t domain, const PictureStore& pictures, auto rows) {
      const TestStatistics statistics = measure(learner_, pictures, rows, &pooled);
      write_scores(std::to_string(domain), statistics);
      for (const auto& [cell, count] : statistics.confusion) {
        confusion_.append(fmt::format("{},{},{},{},{}\n", lesson(), domain, cell.first, cell.second, count));
      }
      if (std::ranges::count(course_.results().lessons[lesson()], static_cast<int>(domain)) > 0 ||
          course_.results().is_finished()) {
        examples_.append(describe_examples(learner_, domain, pictures, rows));
      }
    });
    if (pooled.all.pictures > 0) write_scores("", pooled);
  }

 private:
  int lesson() const { return learner_.position().domain; }

  void write_scores(const std::string& domain, const TestStatistics& statistics) {
    scores_.append(fmt::format("{},{},{},{:.7g},{:.7g},{:.7g}\n", lesson(), domain, statistics.all.pictures,
                               statistics.accuracy(), statistics.logit_norm(), statistics.calibration_error()));
    for (size_t i = 0; i < statistics.bins.size(); ++i) {
      const TestStatistics::Sums& bin = statistics.bins[i];
      if (bin.pictures == 0) continue;
      calibration_.append(fmt::format("{},{},{},{},{:.7g},{:.7g}\n", lesson(), domain, i, bin.pictures,
                                      bin.right / bin.pictures, bin.confidence / bin.pictures));
    }
  }

  Course& course_;
  Learner& learner_;
  Events events_;
  RunLog &epochs_, &scores_, &calibration_, &confusion_, &examples_;
};

class MemoryWatcher final : public Watcher {
 public:
  MemoryWatcher(const Context& context, RunFolder& folder)
      : context_(context), log_(folder.log(kMemoryFileName, "lesson,entry_lesson,entry_epoch,label,pictures\n")) {}

  void lesson_done() override {
    const ReplaySlots& memory = *context_.memory();
    std::map<std::array<int32_t, 3>, int> counts;
    for (int slot = 0; slot < memory.capacity(); ++slot) {
      if (memory.domains()[slot] == ReplaySlots::kUnused) continue;
      ++counts[{memory.domains()[slot], memory.epochs()[slot], memory.labels()[slot]}];
    }
    for (const auto& [key, count] : counts) {
      const auto [entry_lesson, epoch, label] = key;
      log_.append(fmt::format("{},{},{},{},{}\n", context_.position().domain, entry_lesson,
                              epoch == Position::kDomainEnd ? "" : std::to_string(epoch), label, count));
    }
  }

 private:
  const Context& context_;
  RunLog& log_;
};

}  // namespace

void add_watchers(Course& course, RunFolder& folder) {
  const Events events = course.options().tensorboard ? std::make_shared<EventFile>(folder) : nullptr;
  if (events) course.add_watcher(std::make_unique<EventWatcher>(course, events));
  if (!course.options().analyze) return;

  course.add_watcher(std::make_unique<TestWatcher>(course, folder, events));
  RunLog* drift_log = &folder.log(kDriftFileName, "step,lesson,pictures,drift\n");
  course.add_watcher(std::make_unique<DriftMeter>(course, [drift_log, events](const DriftMeter::Drift& drift) {
    drift_log->append(fmt::format("{},{},{},{:.7g}\n", drift.step, drift.lesson, drift.pictures, drift.mean_square));
    if (events) events->write(drift.step, std::array{EventFile::Scalar{"drift", drift.mean_square}});
  }));
  const Context& context = course.learner().context();
  if (context.memory() != nullptr && context.memory()->capacity() > 0) {
    course.add_watcher(std::make_unique<MemoryWatcher>(context, folder));
  }
}

}  // namespace holdfast

#include "tools/report/run_record.h"

#include "methods/analysis/files.h"
#include "methods/trainer/storage/run_files.h"
#include "tools/report/stored_results.h"
#include "tools/report/table.h"

namespace holdfast::report {
namespace {

using Kind = Measure::Kind;

Measure& add_measure(RunRecord& run, const std::string& name, Kind kind, const std::vector<std::string>& keys = {}) {
  return run.measures.try_emplace(name, kind, keys).first->second;
}

void add_scores(RunRecord& run) {
  const Results& results = run.results;
  for (const auto& [name, value] : results.named_metrics()) add_measure(run, name, Kind::score).add({}, value);
  add_measure(run, "seconds", Kind::score).add({}, results.seconds);

  Measure& accuracy = add_measure(run, "accuracy", Kind::score, {"lesson", "domain"});
  Measure& overall = add_measure(run, "overall", Kind::score, {"lesson"});
  Measure& fall = add_measure(run, "fall", Kind::score, {"lesson", "domain"});
  Measure& lost = add_measure(run, "lost", Kind::score, {"domain"});
  for (int task = 0; task < results.tasks_learnt(); ++task) {
    double right = 0, images = 0;
    const int64_t scored =
        results.is_class_incremental() ? results.domains_learnt(task + 1) : std::ssize(results.domains);
    for (int domain = 0; domain < scored; ++domain) {
      const double now = results.accuracy[task][domain], count = static_cast<double>(results.latest[domain].total());
      accuracy.add({1.0 * task, 1.0 * domain}, now);
      right += now * count;
      images += count > 0 ? count : NAN;
    }
    overall.add({1.0 * task}, right / images);
    for (const int domain : earlier_domains(results.tasks, task)) {
      const double now = results.accuracy[task][domain];
      fall.add({1.0 * task, 1.0 * domain}, results.accuracy[task - 1][domain] - now);
      if (task + 1 < results.tasks_learnt()) continue;
      double peak = NAN;
      for (int row = results.first_task_of(domain); row < task; ++row)
        peak = std::fmax(peak, results.accuracy[row][domain]);
      lost.add({1.0 * domain}, peak - now);
    }
  }
}

// Places steps within their tasks, on a grid that is about as fine as a chart's pixels.
class Timeline {
 public:
  struct Span {
    double first = INFINITY, last = -INFINITY;
  };

  explicit Timeline(int tasks) : spans_(tasks), points_per_task_(std::max(10, 480 / tasks)) {}

  const std::vector<Span>& spans() const { return spans_; }

  void include(const std::vector<double>& steps, const std::vector<double>& tasks) {
    for (size_t row = 0; row < steps.size(); ++row) {
      if (!has(tasks[row])) continue;
      Span& span = spans_[static_cast<size_t>(tasks[row])];
      span = {std::min(span.first, steps[row]), std::max(span.last, steps[row])};
    }
  }

  // For a task of which only this share was learnt.
  void extend(double task, double share) {
    if (!has(task) || !(share < 1)) return;
    Span& span = spans_[static_cast<size_t>(task)];
    span.last = span.first + (span.last + 1 - span.first) / share - 1;
  }

  // NaN for a task that the run does not have.
  std::vector<double> places(const std::vector<double>& steps, const std::vector<double>& tasks) const {
    std::vector<double> at(steps.size(), NAN);
    for (size_t row = 0; row < steps.size(); ++row) {
      if (!has(tasks[row])) continue;
      const auto [first, last] = spans_[static_cast<size_t>(tasks[row])];
      const double point = std::ceil((steps[row] + 1 - first) * points_per_task_ / (last + 1 - first));
      at[row] = tasks[row] + point / points_per_task_;
    }
    return at;
  }

 private:
  bool has(double task) const { return task >= 0 && task < static_cast<double>(spans_.size()); }

  std::vector<Span> spans_;
  int points_per_task_;
};

void add_curve(Measure& measure, const std::vector<double>& at, const std::vector<double>& values,
               const std::function<double(size_t row)>& series = nullptr) {
  for (size_t row = 0; row < at.size(); ++row) {
    if (std::isnan(at[row])) continue;
    measure.add(series ? Measure::Key{series(row), at[row]} : Measure::Key{at[row]}, values[row]);
  }
}

void add_curves(RunRecord& run, const Table& steps) {
  const Table epochs(run.folder / kEpochsFileName), drift(run.folder / kDriftFileName);
  Timeline timeline(run.results.task_count());
  timeline.include(steps["step"], steps["domain"]);
  for (const Table* table : {&epochs, &drift}) timeline.include((*table)["step"], (*table)["lesson"]);
  if (steps.rows() > 0 && steps["domain"].back() >= run.results.tasks_learnt()) {
    const double epoch_count = std::strtod(run.results.settings()["epochs"].c_str(), nullptr);
    timeline.extend(steps["domain"].back(), (steps["epoch"].back() + 1) / epoch_count);
  }
  Measure& spans = add_measure(run, "steps", Kind::curve, {"lesson"});
  for (double task = 0; const Timeline::Span& span : timeline.spans()) {
    spans.add({task}, span.first);
    spans.add({task++}, std::round(span.last));
  }

  const std::vector<double> at = timeline.places(steps["step"], steps["domain"]);
  add_curve(add_measure(run, "loss", Kind::curve, {"at"}), at, steps["loss"]);
  Measure& terms = add_measure(run, "terms", Kind::score, {"term", "at"});
  const auto loss = std::find(steps.names().begin(), steps.names().end(), "loss");
  if (loss != steps.names().end()) run.terms.assign(loss + 1, steps.names().end());
  for (size_t term = 0; term < run.terms.size(); ++term) {
    add_curve(terms, at, steps[run.terms[term]], [&](size_t) { return term; });
  }
  add_curve(add_measure(run, "drift", Kind::curve, {"at"}), timeline.places(drift["step"], drift["lesson"]),
            drift["drift"]);
  add_curve(add_measure(run, "epochs", Kind::score, {"domain", "at"}),
            timeline.places(epochs["step"], epochs["lesson"]), epochs["accuracy"],
            [&](size_t row) { return epochs["domain"][row]; });
}

// What was measured after the latest task.
void add_latest(RunRecord& run) {
  const auto add = [&](const std::string& name, Kind kind, const Table& table, const std::vector<std::string>& keys,
                       std::string_view column) {
    Measure& measure = add_measure(run, name, kind, keys);
    for (size_t row = 0; row < table.rows(); ++row) {
      if (table["lesson"][row] != run.results.tasks_learnt() - 1) continue;
      Measure::Key key{};
      for (size_t i = 0; i < keys.size(); ++i) key[i] = table[keys[i]][row];
      measure.add(key, table[column][row]);
    }
  };
  const Table scores(run.folder / kScoresFileName), bins(run.folder / kCalibrationFileName),
      confusion(run.folder / kConfusionFileName), memory(run.folder / kMemoryFileName);
  add("logit_norm", Kind::score, scores, {"domain"}, "logit_norm");
  add("calibration_error", Kind::score, scores, {"domain"}, "calibration_error");
  add("bin_accuracy", Kind::score, bins, {"domain", "bin"}, "accuracy");
  add("bin_confidence", Kind::score, bins, {"domain", "bin"}, "confidence");
  add("bin_pictures", Kind::count, bins, {"domain", "bin"}, "pictures");
  add("confusion", Kind::count, confusion, {"domain", "label", "predicted"}, "pictures");
  add("memory_by_class", Kind::count, memory, {"entry_lesson", "label"}, "pictures");
  add("memory_by_epoch", Kind::count, memory, {"entry_lesson", "entry_epoch"}, "pictures");
}

}  // namespace

RunRecord RunRecord::read(const std::filesystem::path& folder) {
  const Table steps(folder / kStepsFileName, "stage");
  RunRecord run{folder, read_results(folder, steps.rows() > 0 ? steps["domain"].back() : 0)};
  add_scores(run);
  add_curves(run, steps);
  add_latest(run);
  return run;
}

}  // namespace holdfast::report

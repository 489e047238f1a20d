#include "methods/trainer/evaluate.h"

#include "data/scenario/tasks.h"
#include "kernels/base/error.h"
#include "methods/trainer/storage/checkpoint.h"
#include "methods/trainer/storage/format_1.h"

namespace holdfast {
namespace {

Score score(const Predictor& predictor, size_t ranked_outputs, const Dataset& data, std::span<const int32_t> rows,
            Range task) {
  constexpr int64_t kBytesAtOnce = 32 << 20;
  const size_t most_rows = ceil_div(kBytesAtOnce, data.size.bytes()), outputs = predictor.outputs();
  Score score = Score::of_none(predictor.info().classes.size());
  std::vector<std::byte> pixels;
  std::vector<float> logits;
  while (!rows.empty()) {
    const auto some = rows.first(std::min(rows.size(), most_rows));
    rows = rows.subspan(some.size());
    pixels.clear();
    for (const int32_t row : some) pixels.insert(pixels.end(), data.image(row), data.image(row + 1));
    logits.resize(some.size() * outputs);
    predictor.logits(pixels.data(), std::ssize(some), logits);
    for (size_t i = 0; i < some.size(); ++i) {
      score.count(data.labels[some[i]], std::span(logits).subspan(i * outputs, ranked_outputs), task);
    }
  }
  return score;
}

// Into the tasks that the model has learnt. The last also gets the images of other classes, so that they are counted.
void split_as_learnt(Dataset& data, std::vector<Range> tasks, int64_t model_classes) {
  std::erase_if(tasks, [&](Range task) { return task.end > model_classes; });
  if (tasks.empty()) return;
  tasks.back().end = std::ssize(data.classes);
  split_into_tasks(data, std::move(tasks), 0);
}

}  // namespace

std::vector<Evaluation> evaluate(const Predictor& predictor, const std::filesystem::path& run, DataRequest request,
                                 const LoadObserver& observer) {
  request.classes = predictor.info().classes;
  request.image_size = predictor.info().size;
  request.bit_depth = predictor.info().bit_depth;
  request.use = DataUse::scoring;
  Dataset data = load_dataset(request, observer);

  std::optional<History> history = history_of_model(run, observer.notice);
  if (history && std::any_of(data.domains.begin(), data.domains.end(), std::mem_fn(&Domain::is_held_back))) {
    list_images(*history, load_dataset, request, {&request, 1});
  }
  const Range known_classes{0, std::ssize(request.classes)};
  if (history) split_as_learnt(data, history->results.task_classes, known_classes.end);
  const Sides sides = history ? history->sides() : Sides();
  const std::vector<Match> matches = history ? history->match(data) : std::vector<Match>(data.domains.size());

  const bool ranks_all = history && history->results.settings()["variant"] != "tuned";  // as the run's own scores do
  std::vector<Evaluation> evaluations;
  bool knows_a_class = false;
  for (const Domain& domain : data.domains) {
    const std::optional<int> known = matches[evaluations.size()].domain;
    Evaluation& evaluation =
        evaluations.emplace_back(Evaluation{.domain = domain.name, .task = domain.classes.intersect(known_classes)});
    std::vector<int32_t> rows;
    for (const int32_t row : rows_of(domain)) {
      if (data.labels[row] >= known_classes.end) {
        ++evaluation.of_unknown_classes[data.classes[data.labels[row]]];
      } else if (sides.of(data.ids[row]) == Split::train) {
        ++evaluation.trained_on;
      } else {
        rows.push_back(row);
      }
    }
    knows_a_class |= !rows.empty() || evaluation.trained_on > 0;
    if (domain.is_held_back && known && !history->origins[*known].lists_all_training) {
      std::erase_if(rows, [&](int32_t row) { return !sides.of(data.ids[row]); });
      if (rows.empty()) evaluation.unscored = kSplitIsLost;
    } else if (rows.empty()) {
      evaluation.unscored = evaluation.trained_on > 0 ? "all its images were trained on"
                                                      : "it has no image of a class that the model knows";
    } else if (domain.is_held_back && !history) {
      observer.notice(
          fmt::format("{} has no test split, and no checkpoint says what was trained on, so all its "
                      "images are scored",
                      domain.name));
    }
    evaluation.score =
        score(predictor, ranks_all ? predictor.outputs() : request.classes.size(), data, rows, evaluation.task);
  }
  if (!knows_a_class) {
    fail(ErrorKind::data, "{} has no image of the model's classes, which are {}; it has {}", request.source,
         some_of(request.classes), some_of(std::span(data.classes).subspan(request.classes.size())));
  }
  return evaluations;
}

}  // namespace holdfast

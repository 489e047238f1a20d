#include "methods/training/evaluate.h"

#include "kernels/common/error.h"
#include "methods/training/checkpoint.h"
#include "methods/training/inference.h"

namespace holdfast {
namespace {

Score score(const Predictor& predictor, const Dataset& data, std::span<const int32_t> rows) {
  constexpr int64_t kBytesAtOnce = 32 << 20;
  const size_t most_rows = ceil_div(kBytesAtOnce, data.size.bytes()), outputs = predictor.outputs();
  Score score = Score::of_none(data.classes.size());
  std::vector<std::byte> pixels;
  std::vector<float> logits;
  while (!rows.empty()) {
    const auto some = rows.first(std::min(rows.size(), most_rows));
    rows = rows.subspan(some.size());
    pixels.clear();
    for (const int32_t row : some) pixels.insert(pixels.end(), data.picture(row), data.picture(row + 1));
    logits.resize(some.size() * outputs);
    predictor.logits(pixels.data(), std::ssize(some), logits);
    for (size_t i = 0; i < some.size(); ++i) {
      score.count(data.labels[some[i]], argmax(std::span(logits).subspan(i * outputs, outputs)));
    }
  }
  return score;
}

}  // namespace

Evaluation evaluate(const Predictor& predictor, const std::filesystem::path& run, DataRequest request,
                    const LoadObserver& observer) {
  request.classes = predictor.info().classes;
  request.image_size = predictor.info().size;
  request.only_scores = true;
  Dataset data = load_dataset(request, observer);

  std::vector<Origin> learnt;
  const auto lacks_split = [](const Domain& domain) { return domain.is_held_back; };
  if (std::error_code absent;
      std::any_of(data.domains.begin(), data.domains.end(), lacks_split) && exists(run / kCheckpointFileName, absent)) {
    learnt = Checkpoint::read(run).history.origins;
    data = load_dataset(learnt[0].holding_back_alike(request));
  }

  Evaluation evaluation;
  for (const Domain& domain : data.domains) {
    const std::vector<int32_t> rows = rows_to_score(data, domain, learnt);
    if (rows.empty()) fail(ErrorKind::data, "the domain {} has no pictures to score", domain.name);
    if (domain.is_held_back) {
      observer.notice(fmt::format("{} has no test split, so it is scored on {}", domain.name,
                                  rows.size() == domain.test.size()
                                      ? "the pictures that the run held back"
                                      : "all its pictures, even any that were trained on"));
    }
    evaluation.domains.push_back(domain.name);
    evaluation.scores.push_back(score(predictor, data, rows));
  }
  return evaluation;
}

}  // namespace holdfast

#include "methods/training/results.h"

#include <fmt/core.h>

#include <cmath>

#include "methods/training/json.h"

namespace holdfast {
namespace {

constexpr int kResultsFormat = 1;

Json or_null(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

}  // namespace

std::string Results::lesson_name(int lesson) const {
  const auto [begin, end] = std::equal_range(lesson_of.begin(), lesson_of.end(), lesson);
  const auto names = std::span(domains).subspan(begin - lesson_of.begin(), end - begin);
  if (names.size() == 1) return names[0];
  return names.size() == domains.size() ? "all domains" : fmt::format("{} to {}", names.front(), names.back());
}

Settings Results::settings() const {
  Settings typed;
  for (const auto& [name, value] : options) {
    const std::string text = std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
    if (!text.empty()) typed[name] = text;
  }
  return typed;
}

void Results::add_domain(const std::string& name, int lesson) {
  domains.push_back(name);
  lesson_of.push_back(lesson);
  latest.emplace_back();
  for (AccuracyMatrix* matrix : {&accuracy, &balanced_accuracy}) {
    for (std::vector<double>& row : *matrix) row.push_back(NAN);
  }
}

void Results::add_row(std::vector<Score> scores) {
  latest = std::move(scores);
  accuracy.emplace_back();
  balanced_accuracy.emplace_back();
  for (const Score& score : latest) {
    accuracy.back().push_back(score.accuracy());
    balanced_accuracy.back().push_back(score.balanced_accuracy());
  }
}

std::string Results::to_json() const {
  Json values = Json::object(), recall, test_counts;
  for (const auto& option : options)
    std::visit([&](const auto& value) { values[option.first] = value; }, option.second);
  for (const Score& score : latest) {
    test_counts.push_back(score.total());
    recall.emplace_back();
    for (size_t label = 0; label < classes.size(); ++label) recall.back().push_back(or_null(score.recall(label)));
  }
  const auto square = [&](AccuracyMatrix matrix) {
    matrix.resize(lesson_count(), std::vector<double>(domains.size(), NAN));  // which JSON spells null
    return matrix;
  };
  const Metrics scores = metrics();
  const Json json = {
      {"format", kResultsFormat},
      {"version", HOLDFAST_VERSION},
      {"method", method},
      {"options", values},
      {"domains", domains},
      {"classes", classes},
      {"lesson_of_domain", lesson_of},
      {"domains_learnt", std::lower_bound(lesson_of.begin(), lesson_of.end(), lessons_learnt()) - lesson_of.begin()},
      {"accuracy_matrix", square(accuracy)},
      {"last_accuracy", scores.last_accuracy},
      {"bwt", or_null(scores.backward_transfer)},
      {"forgetting", or_null(scores.forgetting)},
      {"balanced_accuracy_matrix", square(balanced_accuracy)},
      {"recall", recall},
      {"test_counts", test_counts},
      {"parameters", parameters},
      {"device", device},
      {"seconds", seconds}};
  return to_text(json, 2) + "\n";
}

}  // namespace holdfast

#include "tools/sweep/outcome.h"

#include "kernels/backend/host/files.h"
#include "kernels/base/error.h"
#include "methods/trainer/storage/checkpoint.h"
#include "methods/trainer/storage/json.h"
#include "tools/report/findings.h"
#include "tools/report/stored_results.h"

namespace holdfast::sweep {
namespace {

namespace fs = std::filesystem;

constexpr const char *kOutcomeFileName = "outcome.json", *kErrorFileName = "error.txt";

// Empty if there is none.
std::string read_if_there(const fs::path& file) try { return read_file(file); } catch (const Error&) {
  return {};
}

void record(const fs::path& folder, const Json& outcome) {
  replace_file(folder / kOutcomeFileName, {to_text(outcome, 2), "\n"});
  forget_failure(folder);
}

Outcome::Scores scores_of(const Results& results) {
  Outcome::Scores scores = results.named_metrics();
  const report::Findings findings({&results});
  const Interval accuracy = findings.last_accuracy();
  scores.insert({{Outcome::kLow, accuracy.low}, {Outcome::kHigh, accuracy.high}});
  for (const double chance : findings.chances_not_beaten()) scores[Outcome::kChance] = chance;
  for (const auto& drop : findings.drops()) {
    if (drop.is_hidden && drop.is_clear()) scores[Outcome::kHiddenDrop] += drop.before.value - drop.after.value;
  }
  std::erase_if(scores, [](const auto& score) { return std::isnan(score.second); });
  for (auto& [name, score] : scores) score *= 100;
  scores[Outcome::kTestImages] = static_cast<double>(findings.test_images());
  scores["parameters"] = static_cast<double>(results.parameters) / 1e6;
  scores["seconds"] = results.seconds;
  return scores;
}

// Version 0.1.0 recorded fewer. The others follow from the run's results, unless `learn` has changed those since.
void add_missing_scores(Outcome::Scores& scores, const fs::path& folder) try {
  Outcome::Scores all = scores_of(report::read_results(folder));
  const auto is_same = [&](const char* name) {
    return all.contains(name) == scores.contains(name) && (!all.contains(name) || all[name] == scores[name]);
  };
  if (is_same("last_accuracy") && is_same("bwt")) scores.merge(all);
} catch (const Error&) {  // a finished run needs only its outcome
}

}  // namespace

Outcome Outcome::read(const fs::path& folder) {
  std::error_code absent;
  if (!fs::exists(folder, absent)) return {};
  // A damaged file counts as none, so that it is made again from the checkpoint.
  const Json json = Json::parse(read_if_there(folder / kOutcomeFileName), nullptr, /*allow_exceptions=*/false);
  if (json.contains("diverged") && json["diverged"].is_string()) return {State::diverged, json["diverged"]};
  if (json.contains("last_accuracy") && json["last_accuracy"].is_number()) {
    Outcome outcome{State::finished};
    for (const auto& score : json.items()) {
      if (score.value().is_number()) outcome.scores[score.key()] = score.value();
    }
    outcome.is_from_earlier_release = !outcome.scores.contains(kTestImages);
    if (outcome.is_from_earlier_release) add_missing_scores(outcome.scores, folder);
    return outcome;
  }
  if (const std::string error = read_if_there(folder / kErrorFileName); !error.empty()) {
    return {State::failed, error.substr(0, error.size() - 1)};
  }
  return {fs::exists(folder / kCheckpointFileName, absent) ? State::begun : State::waiting};
}

std::string_view Outcome::state_name() const {
  constexpr std::string_view kNames[] = {"waiting", "begun", "failed", "diverged", "finished"};
  return kNames[static_cast<int>(state)];
}

void record_results(const fs::path& folder, const Results& results) { record(folder, scores_of(results)); }

void record_divergence(const fs::path& folder, const std::string& error) { record(folder, {{"diverged", error}}); }

void record_failure(const fs::path& folder, const std::string& error) {
  std::error_code failed;  // writing will say why
  fs::create_directories(folder, failed);
  replace_file(folder / kErrorFileName, {error, "\n"});
}

void forget_failure(const fs::path& folder) {
  std::error_code ignored;
  fs::remove(folder / kErrorFileName, ignored);
}

}  // namespace holdfast::sweep

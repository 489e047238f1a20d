#include "tools/sweep/outcome.h"

#include "kernels/common/error.h"
#include "kernels/common/files.h"
#include "methods/training/checkpoint.h"
#include "methods/training/json.h"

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

void record_results(const fs::path& folder, const Results& results) {
  const Metrics metrics = results.metrics();
  Json scores = {{"last_accuracy", 100 * metrics.last_accuracy}};
  if (metrics.backward_transfer) scores["bwt"] = 100 * *metrics.backward_transfer;
  if (metrics.forgetting) scores["forgetting"] = 100 * *metrics.forgetting;
  scores["parameters"] = static_cast<double>(results.parameters) / 1e6;
  scores["seconds"] = results.seconds;
  record(folder, scores);
}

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

#include <nlohmann/json.hpp>

#include <cmath>

#include "kernels/common/files.h"
#include "tests/methods/harness.h"

namespace holdfast::testing {
namespace {

double largest_difference(const Values& got, const Values& want) {
  double largest = got.size() == want.size() ? 0 : INFINITY;
  for (size_t i = 0; i < std::min(got.size(), want.size()); ++i) {
    largest = std::isnan(got[i]) ? INFINITY : std::max(largest, std::abs(got[i] - want[i]));
  }
  return largest;
}

struct GoldenRun {
  nlohmann::json trace;
  Settings settings;

  explicit GoldenRun(const std::string& name)
      : trace(nlohmann::json::parse(read_file(tests_folder() / "golden/runs" / (name + ".json")))) {
    for (const auto& option : trace["options"].items()) {
      settings[option.key()] = option.value().is_string() ? option.value().get<std::string>() : option.value().dump();
    }
    settings.erase("image-size");  // it is the pictures' own
    settings["init"] = tests_folder() / "golden" / trace["init"].get<std::string>();
  }
};

void check_run(const std::string& name, const Settings& more = {}) {
  GoldenRun run(name);
  run.settings.insert(more.begin(), more.end());
  const nlohmann::json &trace = run.trace, &tolerance = trace["tolerance"];
  const Dataset data = golden_data(trace["data"]);
  Training training(data, run.settings);
  for (int domain = 0; domain < 3; ++domain) {
    training.learn(domain);
    Values accuracies(3);
    for (int tested = 0; tested < 3; ++tested) accuracies[tested] = training.learner->score(tested).accuracy();
    CHECK(largest_difference(accuracies, trace["accuracy_matrix"][domain]) <=
          tolerance["accuracy_matrix"].get<double>());
  }
  CHECK(largest_difference(training.losses, trace["step_losses"]) <= tolerance["step_losses"].get<double>());

  Values got, want;  // the file names sort as the data set's rows do
  for (const Domain& domain : data.domains) {
    const Values logits = training.logits(domain.test);
    got.insert(got.end(), logits.begin(), logits.end());
  }
  for (const auto& logits : trace["test_logits"]) want.insert(want.end(), logits.begin(), logits.end());
  CHECK(largest_difference(got, want) <= tolerance["test_logits"].get<double>());
}

const Settings kIsolated{{"isolate-temporaries", "on"}};

}  // namespace

TEST_CASE("reference run: sgd") { check_run("sgd"); }
TEST_CASE("reference run: dare-paper") { check_run("dare-paper", kIsolated); }
TEST_CASE("reference run: dare-published") { check_run("dare-published"); }
TEST_CASE("reference run: dare-published-narrow-irs") { check_run("dare-published-narrow-irs"); }
TEST_CASE("reference run: darepp-paper") { check_run("darepp-paper"); }
TEST_CASE("reference run: darepp-published") { check_run("darepp-published"); }
TEST_CASE("reference run: clue-paper") { check_run("clue-paper"); }
TEST_CASE("reference run: clue-published") { check_run("clue-published", kIsolated); }

// With 8 bits of precision, a loss of about 3 can be expected to agree to a few percent.
TEST_CASE("in bf16 a run stays near its reference") {
  if (testable_dtypes(isolating_runtime()).size() == 1) return;
  const GoldenRun run("dare-paper");
  const Dataset data = golden_data(run.trace["data"]);
  CHECK(relative_error(Training(data, run.settings, DType::bf16).learn_all().losses, run.trace["step_losses"]) <= 0.03);
}

}  // namespace holdfast::testing

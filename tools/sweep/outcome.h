// What has become of a run, as its folder says.
#pragma once

#include <filesystem>

#include "methods/trainer/results.h"

namespace holdfast::sweep {

struct Outcome {
  enum class State { waiting, begun, failed, diverged, finished };
  using Scores = std::map<std::string, double>;

  // The scores that go with last_accuracy. The last two are there only where they hold.
  static constexpr const char *kLow = "last_accuracy_low", *kHigh = "last_accuracy_high";
  static constexpr const char* kTestImages = "test_images";
  static constexpr const char *kChance = "chance_not_beaten", *kHiddenDrop = "hidden_drop";

  State state = State::waiting;
  std::string error;
  Scores scores;                         // those above and of kMetrics that were measured, in the table's units
  bool is_from_earlier_release = false;  // known only if it finished

  static Outcome read(const std::filesystem::path& folder);

  // Running it again would give the same.
  bool is_final() const { return state == State::diverged || state == State::finished; }
  bool has_ended() const { return is_final() || state == State::failed; }
  std::string_view state_name() const;
};

// These two are final. They have a file of their own, since `holdfast learn` may change results.json later.
void record_results(const std::filesystem::path& folder, const Results& results);
void record_divergence(const std::filesystem::path& folder, const std::string& error);
// This stands until the run gets further.
void record_failure(const std::filesystem::path& folder, const std::string& error);
void forget_failure(const std::filesystem::path& folder);

}  // namespace holdfast::sweep

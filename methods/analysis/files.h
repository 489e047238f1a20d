// What --analyze writes in a run folder; docs/analysis.md defines them. They name domains and classes by index only.
#pragma once

namespace holdfast {

constexpr const char* kEpochsFileName = "analysis/epochs.csv";
constexpr const char* kDriftFileName = "analysis/drift.csv";
constexpr const char* kScoresFileName = "analysis/scores.csv";
constexpr const char* kCalibrationFileName = "analysis/calibration.csv";
constexpr const char* kConfusionFileName = "analysis/confusion.csv";
constexpr const char* kMemoryFileName = "analysis/memory.csv";
constexpr const char* kExamplesFileName = "analysis/examples.jsonl";

}  // namespace holdfast

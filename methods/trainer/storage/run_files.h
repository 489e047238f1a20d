// Which files make up a run folder; docs/formats.md defines them.
#pragma once

#include <array>

#include "methods/trainer/storage/checkpoint.h"
#include "methods/trainer/storage/model_file.h"

namespace holdfast {

constexpr const char *kStepsFileName = "steps.csv", *kResultsFileName = "results.json";
inline constexpr std::array kMainFiles{kStepsFileName, kResultsFileName, kModelFileName, kCheckpointFileName};
inline constexpr std::array kInnerFolders{"analysis", "tensorboard"};

// Here, names are relative to the run folder. These are the ones that exist, with the checkpoint last.
std::vector<std::filesystem::path> files_of_run(const std::filesystem::path& folder);
// The checkpoint and the analyses hold some of the user's images.
Access access_to(const std::filesystem::path& name);
// Atomically.
void write_run_file(const std::filesystem::path& folder, const std::filesystem::path& name, std::string_view bytes);
// Empty if the folder has no checkpoint.
std::string checksum_in(const std::filesystem::path& folder);

}  // namespace holdfast

// checkpoint.safetensors: all that a run needs to go on. docs/formats.md defines it.
#pragma once

#include "engine/core/device.h"
#include "engine/io/tensor_file.h"
#include "methods/trainer/history.h"

namespace holdfast {

constexpr const char* kCheckpointFileName = "checkpoint.safetensors";
constexpr const char* kChecksumKey = "checksum";  // in its metadata

struct Checkpoint {
  History history;
  TensorFile state;  // the Learner's
  Device::Choices timed_choices;
  std::map<std::string, uint64_t> log_bytes;  // how long each of the run folder's logs was
  std::string folder;                         // where that was, so that data which moves with it can be found

  // Of a run folder. Throws for a file that is missing, damaged, or of a newer format.
  static Checkpoint read(const std::filesystem::path& folder);
  // Atomically. Throws, and leaves the earlier file, if a value is not finite or the disk is full.
  void write(const std::filesystem::path& to_folder) &&;
};

// Of the run that a model came from, given its folder or the model's file in that. None for any other file and, with a
// notice, for a checkpoint that cannot be read.
std::optional<History> history_of_model(const std::filesystem::path& model,
                                        const std::function<void(const std::string&)>& notice);

}  // namespace holdfast

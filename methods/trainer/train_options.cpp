#include "methods/trainer/train_options.h"

#include <fmt/format.h>

#include "kernels/base/error.h"
#include "methods/trainer/data_options.h"

namespace holdfast {

const std::vector<std::string> kResumeOptions{
    "data",        "image-root",         "cache",    "device",          "precision", "threads", "cuda-graphs",
    "side-stream", "single-kernel-norm", "pictures", "checkpoint-every"};
const std::vector<std::string> kLearnOptions = [] {
  std::vector<std::string> names = kResumeOptions;
  names.insert(names.end(), {"out", "domains", "together", "layout", "test-fraction", "hold-back", "skip-damaged",
                             "epochs", "batch-size", "lr", "augment", "analyze", "tensorboard"});
  return names;
}();

void TrainOptions::declare(OptionList& list) {
  list.add("data", data.source, "the data set, or 'demo' for generated images")
      .by_default("required, unless a preset's was fetched");
  list.add("out", out, "the run folder to create").by_default("none: required");
  declare_data_options(list, data);
  list.add_switch("together", together, "learn these domains as one; each is still scored alone");
  list.add("checkpoint-every", checkpoint_seconds, "seconds between checkpoints within a domain; 0 chooses")
      .at_least(0)
      .at_most(1e9)
      .by_default("60, or more if saving would take over 1% of the time");
  list.add_switch("analyze", analyze, "measure drift, calibration, attention and more, for `holdfast report`");
  list.add_switch("tensorboard", tensorboard, "write TensorBoard's event files");
}

DataRequest TrainOptions::request_for(const LearnerConfig& config) const {
  DataRequest request = data;
  request.threads = config.runtime.threads;
  if (config.preset != nullptr) request.benchmark = config.preset->name;
  if (config.model_config.architecture.stem == Stem::imagenet) request.largest_side = 224;
  return request;
}

Settings changed(Settings settings, const Settings& changes, const std::vector<std::string>& allowed) {
  for (const auto& [name, text] : changes) {
    if (std::find(allowed.begin(), allowed.end(), name) == allowed.end()) {
      fail(ErrorKind::usage, "--{} cannot change in a run that goes on; these can: {}", name, fmt::join(allowed, ", "));
    }
    settings[name] = text;
  }
  return settings;
}

}  // namespace holdfast

#include "methods/trainer/train_options.h"

#include "kernels/base/error.h"
#include "methods/trainer/data_options.h"

namespace holdfast {

void TrainOptions::declare(OptionList& list) {
  constexpr OptionScope kOutputsOnly{Changes::between_tasks, Affects::outputs};
  list.add("data", data.source, "the data set, or 'demo' for generated images")
      .by_default("required, unless a preset's was fetched")
      .scoped({.changes = Changes::any_time, .is_path = true, .chooses_inputs = true});
  list.add("out", out, "the run folder to create").by_default("none: required").scoped(kOutputsOnly);
  declare_data_options(list, data);
  list.add_switch("together", together, "learn these domains as one; each is still scored alone")
      .scoped({.changes = Changes::between_tasks, .describes_data = true, .applies_in_memory = true});
  list.add("checkpoint-every", checkpoint_seconds, "seconds between checkpoints within a domain; 0 chooses")
      .at_least(0)
      .at_most(1e9)
      .by_default("60, or more if saving would take over 1% of the time")
      .scoped(kSpeedOnly);
  list.add_switch("analyze", analyze, "measure drift, calibration, attention and more, for `holdfast report`")
      .scoped(kOutputsOnly);
  list.add_switch("tensorboard", tensorboard, "write TensorBoard's event files").scoped(kOutputsOnly);
}

DataRequest TrainOptions::request_for(const LearnerConfig& config) const {
  DataRequest request = data;
  request.threads = config.runtime.threads;
  request.keeps_numbers = config.head == LearnerConfig::Head::keep;
  if (config.preset != nullptr) request.benchmark = config.preset->name;
  if (config.model_config.architecture.stem == Stem::imagenet) request.largest_side = 224;
  const Graph graph = config.model_config.architecture.graph();
  request.patch = graph.patch();
  if (request.image_size) graph.require_image_size(request.image_size->height, request.image_size->width);
  return request;
}

RunOptions RunOptions::defaults_for(const Settings& settings) {
  const auto method = settings.find("method");
  return RunOptions(method != settings.end() && find_method(method->second) != nullptr ? Settings{*method}
                                                                                       : Settings());
}

Settings options_where(Settings settings, const std::function<bool(const OptionScope&)>& is_wanted) {
  const RunOptions run = RunOptions::defaults_for(settings);
  const OptionList& list = run.learner.options;
  std::erase_if(settings, [&](const auto& setting) {
    return !is_wanted(list.has(setting.first) ? list.at(setting.first).scope : OptionScope());
  });
  return settings;
}

Settings changed(Settings settings, const Settings& changes, Changes when) {
  const RunOptions run = RunOptions::defaults_for(settings);
  for (const auto& [name, text] : changes) {
    if (run.learner.options.at(name).scope.changes < when) {
      std::vector<std::string> allowed;
      for (const Option& option : run.learner.options.options()) {
        if (option.scope.changes >= when) allowed.push_back(option.name);
      }
      fail(ErrorKind::usage, "--{} cannot change in a run that goes on; these can: {}", name, fmt::join(allowed, ", "));
    }
    settings[name] = text;
  }
  return settings;
}

}  // namespace holdfast

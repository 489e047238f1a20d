// Everything that configures a Learner, gathered from the user's settings.
#pragma once

#include "methods/algorithms/registry.h"
#include "methods/trainer/presets.h"

namespace holdfast {

// Leaves a backbone's published weights at weights_path(its name). The library itself never downloads.
using FetchWeights = std::function<void(const std::string& backbone)>;

class LearnerConfig {
 public:
  // `declare_more` adds the calling command's own options. Throws for an option that is unknown, has a bad value, or
  // belongs to another method.
  explicit LearnerConfig(const Settings& settings, const std::function<void(OptionList&)>& declare_more = {});
  // The same, for a method that is not registered.
  LearnerConfig(const MethodEntry& entry, const Settings& settings,
                const std::function<void(OptionList&)>& declare_more = {});
  LearnerConfig(const LearnerConfig&) = delete;
  LearnerConfig& operator=(const LearnerConfig&) = delete;

  // Reads --init, and takes the network's shape from it. Before the data, whose default size depends on the stem.
  void read_initial_weights(const FetchWeights& fetch = {});
  // Works out the defaults that depend on the data, and hands over what the Learner starts from.
  ModelConfig resolve_defaults(const Dataset& data, const Context::Notice& notice);
  // Instead of those two, for a run that goes on: its options were settled then, and its weights will be loaded.
  ModelConfig model_config_to_resume(const Dataset& data, int outputs);
  // False for an option that this backbone does not have.
  bool uses(std::string_view option) const;
  // "dare (paper variant)".
  std::string describe_method() const;

  enum class Head { classes, keep };

  std::string method_name;
  MethodRecipe method;
  const Preset* preset = nullptr;
  std::string method_values;  // in words, where the method's values came from
  RuntimeOptions runtime;
  ModelConfig model_config;
  int64_t seed = 0;
  std::string init = "random";
  Head head = Head::classes;
  OptionList options;

 private:
  void declare();
  // Turns --init into a path, if it names published weights. Returns whether it did.
  bool find_published_weights(const FetchWeights& fetch);
  // Once it is known: refuses the options that it lacks, and sets the defaults that it needs.
  void adapt_to_backbone();
  ModelConfig model_config_for(const Dataset& data);
  bool is_tuned() const { return method.options->variant == Variant::tuned; }
  // For an --init file that names its classes, and for any other.
  void match_head_by_name(const std::vector<std::string>& classes, const Context::Notice& notice);
  void match_head_by_size(int classes, const Context::Notice& notice);

  Settings given_;  // by the user, and not by a preset
};

}  // namespace holdfast

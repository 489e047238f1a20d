// The benchmarks as their authors ran them, and the values that the papers give each method there.
#pragma once

#include "engine/core/options.h"

namespace holdfast {

struct Preset {
  std::string name;
  Settings settings;  // for any method that has these options
  bool starts_from_imagenet;
};

const std::vector<Preset>& presets();

// Each function sets options that the method has and the user has not given.
void apply_preset(const Preset& preset, bool has_published_variant, OptionList& options);
// The paper's values for this benchmark, at the nearest buffer size that it has. Returns in words which those were.
// With no preset: those for iCIFAR-20, except the ones that suit only its long runs.
std::string apply_method_values(const Preset* preset, std::string_view method, OptionList& options);
// In their place, the values of `--variant tuned`.
void apply_tuned_values(std::string_view method, OptionList& options);
// And in theirs, those for a pretrained network.
void apply_fine_tuning_values(OptionList& options);

// The papers' rates are SGD's. AdamW gets its own, in place of any that the user has not `given`.
void apply_optimizer_values(const Settings& given, bool fine_tunes, OptionList& options);
// And they are for ResNets. A transformer gets its own in every variant and preset.
void apply_transformer_values(const Settings& given, bool fine_tunes, OptionList& options);

}  // namespace holdfast

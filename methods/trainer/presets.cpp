#include "methods/trainer/presets.h"

#include <array>

#include "kernels/base/format.h"

namespace holdfast {
namespace {

constexpr std::array kBufferSizes{50, 100, 200};

struct Value {
  std::string_view method, option;
  std::array<double, kBufferSizes.size()> icifar20, dn4il;
};

// DARE's Tables 5 and 6, by buffer size. `dare++` takes `dare`'s and then its own. FDR's alpha is left at 1, which is
// what the published runs used, whatever the table says.
constexpr Value kValues[] = {
    {"dare", "lr", {.04, .03, .06}, {.04, .04, .04}},
    {"dare", "alpha", {.3, .5, .5}, {.1, .1, .1}},
    {"dare", "beta", {.1, .1, .1}, {.2, 1, 1}},
    {"dare", "supcon-weight", {.05, .08, .08}, {.05, .05, .05}},
    {"dare", "supcon-temperature", {1.2, 1, .99}, {.8, .8, .8}},
    {"dare++", "beta", {.1, .1, .2}, {.2, 1, 1}},
    {"dare++", "supcon-temperature", {1.2, 1.1, 1.1}, {.8, .8, .8}},
    {"dare++", "ema-rate", {.055, .058, .045}, {.05, .05, .09}},
    {"er", "lr", {.1, .1, .1}, {.1, .1, .1}},
    {"agem", "lr", {.05, .06, .04}, {.05, .04, .04}},
    {"fdr", "lr", {.03, .03, .03}, {.03, .05, .05}},
    {"derpp", "lr", {.03, .05, .03}, {.01, .03, .03}},
    {"derpp", "alpha", {.1, .1, .2}, {.1, .2, .1}},
    {"derpp", "beta", {.2, .1, .1}, {.1, .5, 1}},
    {"cls-er", "lr", {.05, .03, .05}, {.05, .05, .05}},
    {"cls-er", "plastic-ema-rate", {.06, .08, .12}, {.06, .14, .08}},
    {"cls-er", "ema-rate", {.02, .04, .04}, {.04, .04, .04}},
    {"duca", "lr", {.05, .04, .04}, {.04, .05, .03}},
    {"duca", "ema-rate", {.08, .09, .08}, {.06, .06, .06}},
    {"online-ewc", "lr", {.03, .03, .03}, {.05, .05, .05}},
    {"online-ewc", "lambda", {10, 10, 10}, {50, 50, 50}},
    {"si", "lr", {.03, .03, .03}, {.05, .05, .05}},
    {"si", "lambda", {1, 1, 1}, {.5, .5, .5}},
    {"si", "xi", {.9, .9, .9}, {.5, .5, .5}},
};

Settings joined(Settings own, const Settings& common) {
  own.insert(common.begin(), common.end());
  return own;
}

// Marked as given, so that no default derived later replaces it.
void fix(OptionList& options, std::string_view name, std::string_view text) {
  if (options.has(name) && !options.given(name)) options.set(name, text);
}

void suggest_all(OptionList& options, const Settings& settings) {
  for (const auto& [name, text] : settings) options.suggest(name, text);
}

std::string apply_split_cifar100_values(std::string_view method, OptionList& options) {
  static const std::map<std::string_view, Settings> kOfMammoth{
      {"er-ace", {{"lr", "0.03"}}},
      {"der", {{"lr", "0.03"}, {"alpha", "0.3"}}},
      {"derpp", {{"lr", "0.03"}, {"alpha", "0.3"}, {"beta", "0.5"}}}};
  if (!kOfMammoth.contains(method)) return "the method's defaults";
  suggest_all(options, kOfMammoth.at(method));
  return "Mammoth's for a buffer of 500";
}

void suggest_warmup(OptionList& options) {
  options.suggest("warmup-epochs",
                  std::min(1.0, static_cast<double>(std::get<int64_t>(options.at("epochs").get())) / 6));
}

}  // namespace

const std::vector<Preset>& presets() {
  static const Settings kDare{{"epochs", "50"},   {"batch-size", "32"},   {"augment", "crop-flip"},
                              {"irs-sigma", "4"}, {"ema-decay", "0.999"}, {"plastic-ema-decay", "0.999"}};
  static const Settings kClue{{"epochs", "20"},    {"batch-size", "64"},     {"lr", "0.01"},
                              {"momentum", "0.9"}, {"augment", "crop-flip"}, {"normalize", "imagenet"}};
  static const std::vector<Preset> kAll{
      {"icifar20", joined({{"image-size", "32"}, {"normalize", "cifar"}}, kDare), false},
      {"dn4il", joined({{"image-size", "64"}, {"normalize", "none"}}, kDare), false},
      {"digits",
       joined({{"image-size", "32"},
               {"batch-size", "128"},
               {"augment", "jitter"},
               {"normalize", "none"},
               {"lambda-net", "0.8"}},
              kClue),
       true},
      {"pictures", joined({{"image-size", "224"}, {"lambda-net", "0.2"}}, kClue), true},
      {"processing", joined({{"image-size", "96"}, {"epochs", "40"}, {"lambda-net", "0.5"}}, kClue), true},
      // Mammoth's seq-cifar100. Its rate falls at the epochs 35 and 45.
      {"split-cifar100",
       joined({{"image-size", "32"},
               {"normalize", "cifar"},
               {"tasks", "10"},
               {"buffer-size", "500"},
               {"lr-schedule", "step"}},
              kDare),
       false}};
  return kAll;
}

void apply_preset(const Preset& preset, bool has_published_variant, OptionList& options) {
  for (const auto& [name, text] : preset.settings) fix(options, name, text);
  const std::string_view authors_variant = has_published_variant ? "published" : "paper";
  fix(options, "variant", authors_variant);
  if (!preset.starts_from_imagenet) return;
  options.suggest("stem", "imagenet");
  // CLUE's code keeps ImageNet's 1,000 outputs, for its baselines too.
  if (options.at("variant").text() == authors_variant) fix(options, "head", "keep");
}

std::string apply_method_values(const Preset* preset, std::string_view method, OptionList& options) {
  if (preset != nullptr && preset->name == "split-cifar100") return apply_split_cifar100_values(method, options);
  const bool has_memory = options.has("buffer-size"),
             of_dare_paper = preset != nullptr && !preset->starts_from_imagenet;
  const int64_t buffer = has_memory ? std::get<int64_t>(options.at("buffer-size").get()) : 0;
  const size_t column = buffer < 75 ? 0 : buffer < 150 ? 1 : 2;

  bool found = false;
  for (const Value& value : kValues) {
    if (value.method != method && (value.method != "dare" || method != "dare++")) continue;
    if (!of_dare_paper && value.option.ends_with("ema-rate")) continue;
    const double number = (of_dare_paper && preset->name == "dn4il" ? value.dn4il : value.icifar20)[column];
    value.option.ends_with("ema-rate") ? fix(options, value.option, fmt::format("{}", number))
                                       : options.suggest(value.option, number);
    found = true;
  }

  if (preset != nullptr && preset->starts_from_imagenet) {
    return method == "clue" ? "the paper's" : "the paper's rate and momentum, and otherwise the method's defaults";
  }
  if (!found) return "the method's defaults, since the paper gives none";
  if (!has_memory) return "the paper's";
  return fmt::format("the paper's for a buffer of {}{}", kBufferSizes[column],
                     buffer == kBufferSizes[column] ? "" : ", the nearest that it has");
}

void apply_tuned_values(std::string_view method, OptionList& options) {
  static const Settings kCommon{{"epochs", "50"},  {"batch-size", "32"},      {"lr", "0.1"},
                                {"momentum", "0"}, {"lr-schedule", "cosine"}, {"augment", "shift"}};
  static const Settings kDare{{"lr", "0.05"}, {"alpha", "0.1"}, {"beta", "1"}};
  static const std::map<std::string_view, Settings> kOwn{
      {"dare", kDare}, {"dare++", kDare}, {"clue", {{"lr", "0.07"}, {"lambda-net", "0.5"}, {"beta", "0.5"}}}};
  suggest_all(options, kCommon);
  if (kOwn.contains(method)) suggest_all(options, kOwn.at(method));
}

// A few images of one domain give far worse statistics than ImageNet's. Without the batch's, the largest safe rate
// differs tenfold between published weights, and varies with the image size; clipping lets one rate serve them all.
void apply_fine_tuning_values(OptionList& options) {
  suggest_all(options, {{"epochs", "12"}, {"lr", "0.1"}, {"batch-norm", "frozen"}, {"clip-norm", "1"}});
  suggest_warmup(options);
}

void apply_optimizer_values(const Settings& given, bool fine_tunes, OptionList& options) {
  if (options.at("optimizer").text() != "adamw") return;
  const Settings values{{"lr", fine_tunes ? "0.0001" : "0.001"}, {"momentum", "0.9"}, {"weight-decay", "0.01"}};
  for (const auto& [name, text] : values) {
    if (!given.contains(name)) options.set(name, text);
  }
}

// Pretrained features do not survive a rate at which a new head would learn within a short run, so each has its own.
void apply_transformer_values(const Settings& given, bool fine_tunes, OptionList& options) {
  options.suggest("optimizer", "adamw");
  apply_optimizer_values(given, fine_tunes, options);
  if (fine_tunes) apply_fine_tuning_values(options);
  options.suggest("clip-norm", "1");
  suggest_warmup(options);
  const bool is_adamw = options.at("optimizer").text() == "adamw";
  const char *adamw_rate = fine_tunes ? "0.00001" : "0.0003", *sgd_rate = fine_tunes ? "0.001" : "0.01";
  if (!given.contains("lr")) options.set("lr", is_adamw ? adamw_rate : sgd_rate);
  if (is_adamw && fine_tunes) options.suggest("head-lr-factor", "100");
}

}  // namespace holdfast

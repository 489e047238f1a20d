#include "methods/trainer/config.h"

#include "data/datasets/downloads.h"
#include "data/readers/names.h"
#include "engine/models/weights.h"
#include "kernels/base/error.h"
#include "methods/trainer/storage/model_file.h"

namespace holdfast {
namespace {

constexpr int kImagenetClasses = 1000, kImagenetWidth = 64;

const MethodEntry& method_in(const Settings& settings) {
  const std::string name = settings.contains("method") ? settings.at("method") : "dare";
  if (const MethodEntry* entry = find_method(name)) return *entry;
  std::vector<std::string> names;
  for (const MethodEntry& entry : methods()) names.push_back(entry.names[0]);
  fail(ErrorKind::usage, "--method must be {}, not '{}'", fmt::join(names, "|"), name);
}

std::vector<std::string> methods_with(std::string_view option) {
  std::vector<std::string> names;
  for (const MethodEntry& entry : methods()) {
    OptionList list;
    const MethodRecipe defaults = entry.recipe();
    defaults.declare(list);
    if (list.has(option)) names.push_back(entry.names[0]);
  }
  return names;
}

// As the loader compares class names. The minimal library has no Unicode tables, and takes them as they are.
std::string comparable(const std::string& name) {
#ifdef HOLDFAST_FOLDS_NAMES
  return folded(name);
#else
  return name;
#endif
}

}  // namespace

LearnerConfig::LearnerConfig(const Settings& settings, const std::function<void(OptionList&)>& declare_more)
    : LearnerConfig(method_in(settings), settings, declare_more) {}

LearnerConfig::LearnerConfig(const MethodEntry& entry, const Settings& settings,
                             const std::function<void(OptionList&)>& declare_more)
    : method_name(entry.names[0]), method(entry.recipe()), given_(settings) {
  if (declare_more) declare_more(options);
  declare();
  for (const auto& [name, text] : settings) {
    if (const auto users = options.has(name) ? std::vector<std::string>() : methods_with(name); !users.empty()) {
      fail(ErrorKind::usage, "--method {} does not use --{}; it belongs to {}", method_name, name,
           fmt::join(users, ", "));
    }
    options.set(name, text);
  }
  if (preset != nullptr) apply_preset(*preset, method.options->has_published_variant, options);
  method_values = apply_method_values(preset, method_name, options);
  if (is_tuned()) apply_tuned_values(method_name, options);
  apply_optimizer_values(given_, /*fine_tunes=*/false, options);
}

void LearnerConfig::declare() {
  options.add(
      "method", "NAME", "how to learn without forgetting", [](std::string_view) { return true; },
      [this] { return method_name; });
  std::string preset_names;
  for (const Preset& known : presets()) preset_names += (preset_names.empty() ? "" : "|") + known.name;
  const auto choose_preset = [this](std::string_view name) {
    for (const Preset& known : presets()) preset = known.name == name ? &known : preset;
    return preset != nullptr;
  };
  options
      .add("preset", preset_names, "a benchmark as its authors ran it", choose_preset,
           [this] { return preset != nullptr ? preset->name : ""; })
      .by_default("none")
      .scoped({.chooses_inputs = true});
  options
      .add("augment", model_config.augmentation, {"none", "crop", "crop-flip", "jitter", "shift"}, "of training images")
      .scoped(kPerTask);
  options.add("normalize", model_config.normalize, kNormalizeNames, "whose mean and deviation to scale pixels by")
      .by_default("none, or what the backbone's weights expect");
  options.add("init", init, "starting weights: 'random', 'pretrained', a run folder or a safetensors file")
      .by_default("random, or ImageNet's in CLUE's presets")
      .scoped({.is_path = true, .chooses_inputs = true});
  options.add("head", head, {"classes", "keep"}, "replace an --init head that does not fit the classes, or keep it");
  Architecture& architecture = model_config.architecture;
  const auto choose_backbone = [&architecture](std::string_view name) {
    architecture.backbone = name;
    return find_backbone(name) != nullptr;
  };
  options
      .add("backbone", backbone_names(), "the network under the heads", choose_backbone,
           [&architecture] { return architecture.backbone; })
      .by_default("the --init file's, or resnet18")
      .scoped({.chooses_inputs = true});
  options.add("width", architecture.width, "channels of a ResNet's first stage")
      .at_least(1)
      .at_most(Architecture::kMaxWidth);
  options.add("stem", architecture.stem, kStemNames, "a ResNet's: 3x3, or 7x7 with stride 2 and a max-pool")
      .scoped({.chooses_inputs = true});
  options.add("seed", seed, "one seed, build, machine and thread count give the same bits").at_least(0);
  runtime.declare(options);
  options.add("pictures", model_config.placement, {"auto", "streamed"}, "keep them on the GPU if they fit, or never")
      .scoped(kSpeedOnly);
  method.declare(options);
}

bool LearnerConfig::find_published_weights(const FetchWeights& fetch) {
  const bool by_preset = !options.given("init") && preset != nullptr && preset->starts_from_imagenet;
  if (!by_preset && init != "pretrained") return false;
  const std::string& backbone = model_config.architecture.backbone;
  init = weights_path(backbone);
  if (!by_preset && fetch && !std::filesystem::exists(init)) fetch(backbone);
  if (!std::filesystem::exists(init)) {
    fail(ErrorKind::data, "{}; run `holdfast get {}`, or give --init a file",
         by_preset ? fmt::format("--preset {} starts from ImageNet weights", preset->name)
                   : "the pretrained weights have not been fetched",
         backbone);
  }
  return true;
}

void LearnerConfig::adapt_to_backbone() {
  const Backbone& backbone = *find_backbone(model_config.architecture.backbone);
  for (const char* option : {"width", "stem"}) {
    if (options.given(option) && !uses(option))
      fail(ErrorKind::usage, "{} has no --{}; leave it out", backbone.title, option);
  }
  // A preset's or the demo's would otherwise reach the model's file.
  if (!backbone.has_width_and_stem)
    model_config.architecture = {.outputs = model_config.architecture.outputs, .backbone = backbone.name};
  if (!backbone.normalization.empty()) options.suggest("normalize", backbone.normalization);
  if (model_config.architecture.graph().is_transformer()) apply_transformer_values(given_, init != "random", options);
  if (options.at("optimizer").text() != "adamw" && options.at("head-lr-factor").text() != "1")
    fail(ErrorKind::usage, "--head-lr-factor needs --optimizer adamw");
}

bool LearnerConfig::uses(std::string_view option) const {
  return (option != "width" && option != "stem") ||
         find_backbone(model_config.architecture.backbone)->has_width_and_stem;
}

void LearnerConfig::read_initial_weights(const FetchWeights& fetch) {
  const bool is_published = find_published_weights(fetch);
  if (init.empty()) fail(ErrorKind::usage, "--init is empty; name a safetensors file, or leave it out");
  if (init == "random") return adapt_to_backbone();
  model_config.weights = read_model(init);
  if (is_published) refuse_substitute_weights(model_config.weights);
  const Architecture asked = model_config.architecture;
  const Architecture found = import_weights(model_config.weights, options.given("backbone") ? &asked : nullptr);
  if (options.given("backbone") && asked.backbone != found.backbone) {
    fail(ErrorKind::usage, "--backbone is {}, but the network in {} is {}", asked.backbone, init, found.backbone);
  }
  model_config.architecture = found;
  adapt_to_backbone();
  if (options.given("width") && asked.width != found.width) {
    fail(ErrorKind::usage, "--width is {}, but the network in {} has the width {}", asked.width, init, found.width);
  }
  if (options.given("stem") && asked.stem != found.stem)
    fail(ErrorKind::usage, "--stem is not that of the network in {}", init);
  // The published network, or one that was fine-tuned from it. Others were trained from scratch, and go on as they
  // began.
  if (found.stem == Stem::imagenet && found.width == kImagenetWidth) {
    if (is_tuned()) apply_fine_tuning_values(options);
    apply_optimizer_values(given_, /*fine_tunes=*/true, options);
  }
  if (ModelInfo::is_in(model_config.weights)) {
    options.suggest("normalize", kNormalizeNames[static_cast<int>(ModelInfo::of(model_config.weights).normalize)]);
  } else if (found.stem == Stem::imagenet && found.outputs == kImagenetClasses) {
    options.suggest("normalize", "imagenet");
  }
}

void LearnerConfig::match_head_by_name(const std::vector<std::string>& classes, const Context::Notice& notice) {
  const std::vector<std::string> known = ModelInfo::of(model_config.weights).classes;
  int& outputs = model_config.architecture.outputs;
  if (std::ssize(known) > outputs) fail(ErrorKind::data, "{} names more classes than its head has outputs", init);

  std::map<std::string, int> row_of;
  for (int row = 0; row < std::ssize(known); ++row) row_of.emplace(comparable(known[row]), row);
  std::vector<int>& rows = model_config.head_rows;
  for (const std::string& name : classes) {
    const auto found = row_of.find(comparable(name));
    rows.push_back(found != row_of.end() ? found->second : Model::kNewRow);
  }
  if (const auto added = std::count(rows.begin(), rows.end(), Model::kNewRow); added > 0) {
    notice(fmt::format("{} does not know {} of the {} classes, so those get new rows in its head", init, added,
                       classes.size()));
  }
  // A class that is learnt later takes a spare output, which must not be another class's.
  for (auto row = static_cast<int>(rows.size()); head == Head::keep && row < outputs; ++row) {
    rows.push_back(row < std::ssize(known) ? Model::kNewRow : row);
  }
  outputs = static_cast<int>(rows.size());
  model_config.heads = take_heads(model_config.weights, model_config.architecture);
}

void LearnerConfig::match_head_by_size(int classes, const Context::Notice& notice) {
  int& outputs = model_config.architecture.outputs;
  if (head == Head::keep && outputs > 0 && outputs < classes) {
    fail(ErrorKind::usage, "--head keep: the head in {} has {} outputs, too few for {} classes", init, outputs,
         classes);
  }
  if (outputs == classes || (head == Head::keep && outputs > 0)) return;
  if (outputs > 0)
    notice(fmt::format("the head in {} has {} outputs, so a new one is made for {} classes", init, outputs, classes));
  take_heads(model_config.weights, model_config.architecture);
  outputs = classes;
}

ModelConfig LearnerConfig::resolve_defaults(const Dataset& data, const Context::Notice& notice) {
  if (ModelInfo::is_in(model_config.weights) && model_config.architecture.outputs > 0) {
    match_head_by_name(data.classes, notice);
  } else {
    match_head_by_size(static_cast<int>(data.classes.size()), notice);
  }
  method.resolve_defaults(options, ceil_div(std::ssize(data.domains[0].train), method.options->batch_size));
  return model_config_for(data);
}

ModelConfig LearnerConfig::model_config_to_resume(const Dataset& data, int outputs) {
  model_config.architecture.outputs = std::max(outputs, static_cast<int>(data.classes.size()));
  return model_config_for(data);
}

ModelConfig LearnerConfig::model_config_for(const Dataset& data) {
  const Graph graph = model_config.architecture.graph();
  graph.require_image_size(data.size.height, data.size.width);
  if (graph.fewest_rows(data.size.height, data.size.width) > method.options->batch_size) {
    fail(ErrorKind::usage, "--batch-size 1 leaves BatchNorm one value per channel at this --image-size; raise either");
  }
  model_config.seed = seed;
  model_config.balances_memory = is_tuned();
  ModelConfig moved = std::move(model_config);
  model_config.architecture = moved.architecture;  // the options still read it
  return moved;
}

std::string LearnerConfig::describe_method() const {
  return fmt::format("{} ({} variant)", method_name, std::get<std::string>(options.at("variant").get()));
}

}  // namespace holdfast

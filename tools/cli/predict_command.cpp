#include <fmt/format.h>

#include "methods/training/json.h"
#include "methods/training/prediction/predictor.h"
#include "tools/cli/command.h"
#include "tools/cli/console.h"

namespace holdfast::cli {
namespace {

int run_predict(const std::vector<std::string>& positionals, Settings settings) {
  const bool as_json = take_switch(settings, "json");
  RuntimeOptions options;
  OptionList list;
  options.declare(list);
  list.apply(settings);

  Console console;
  Predictor predictor(positionals[0], options);
  if (options.device == "auto") console.line("device: " + predictor.runtime().describe());
  const auto files = std::span(positionals).subspan(1);
  int status = 0;
  predictor.predict(files, [&](size_t i, const Prediction& prediction) {
    const std::string& name = predictor.info().classes[prediction.label];
    if (!prediction.error.empty()) {
      console.line("holdfast: " + prediction.error);
      status = 1;
    } else if (as_json) {
      const Json line = {
          {"file", files[i]}, {"class", name}, {"probability", prediction.probability}, {"logits", prediction.logits}};
      fmt::print("{}\n", to_text(line));
    } else {
      fmt::print("{}\t{}\t{:.3f}\n", printable(files[i]), printable(name), prediction.probability);
    }
  });
  return status;
}

}  // namespace

Command predict_command() {
  RuntimeOptions defaults;
  OptionList list;
  defaults.declare(list);
  std::vector<Flag> flags = flags_of(list);
  flags.push_back(kJsonFlag);
  return {.name = "predict",
          .summary = "Classify pictures with a trained model",
          .examples =
              "Examples:\n"
              "  holdfast predict runs/a photo.jpg                     # file, class and probability\n"
              "  holdfast predict runs/a/model.safetensors *.png --json",
          .positionals = {{"RUN", "a run folder, or its model.safetensors"}, {"IMAGE", "pictures to classify", true}},
          .flags = flags,
          .run = run_predict};
}

}  // namespace holdfast::cli

#include <unistd.h>

#include "kernels/base/error.h"
#include "methods/prediction/image_files.h"
#include "methods/trainer/storage/json.h"
#include "tools/cli/command.h"
#include "tools/cli/console.h"
#include "tools/common/csv_cell.h"

namespace holdfast::cli {
namespace {

struct PredictOptions {
  int top = 1;
  bool csv = false, json = false;
  RuntimeOptions runtime;

  void declare(OptionList& list) {
    list.add("top", top, "how many classes to give for each image, likeliest first").at_least(1);
    list.add_switch("csv", csv, "print CSV");
    list.add_switch("json", json, "print a line of JSON for each image, with its logits");
    runtime.declare(list);
  }
};

class Printer {
 public:
  Printer(const Predictor& predictor, const PredictOptions& options, bool lists_top)
      : predictor_(predictor), options_(options), lists_top_(lists_top) {}

  void print_header() const {
    if (!options_.csv) return;
    std::string line = "file,class,probability";
    for (int rank = 2; rank <= std::min<int64_t>(options_.top, std::ssize(predictor_.info().classes)); ++rank)
      line += fmt::format(",class_{0},probability_{0}", rank);
    fmt::print("{}\n", line);
  }

  void print(const std::string& file, std::span<const float> logits) const {
    const std::vector<Guess> guesses = predictor_.likeliest(logits, options_.top);
    fmt::print("{}\n", options_.json  ? as_json(file, guesses, logits)
                       : options_.csv ? as_csv(file, guesses)
                                      : as_text(file, guesses));
  }

 private:
  const std::string& class_of(Guess guess) const { return predictor_.info().classes[guess.label]; }

  std::string as_text(const std::string& file, std::span<const Guess> guesses) const {
    std::string line = printable(file);
    for (const Guess guess : guesses)
      line += fmt::format("\t{}\t{:.3f}", printable(class_of(guess)), guess.probability);
    return line;
  }

  std::string as_csv(const std::string& file, std::span<const Guess> guesses) const {
    std::string line = csv_cell(file);
    for (const Guess guess : guesses) line += fmt::format(",{},{:.6f}", csv_cell(class_of(guess)), guess.probability);
    return is_terminal_ ? printable(line) : line;
  }

  std::string as_json(const std::string& file, std::span<const Guess> guesses, std::span<const float> logits) const {
    Json line = {
        {"file", file}, {"class", class_of(guesses[0])}, {"probability", guesses[0].probability}, {"logits", logits}};
    for (const Guess guess : guesses) {
      if (lists_top_) line["top"].push_back({{"class", class_of(guess)}, {"probability", guess.probability}});
    }
    return to_text(line);
  }

  const Predictor& predictor_;
  const PredictOptions& options_;
  bool lists_top_, is_terminal_ = isatty(STDOUT_FILENO) != 0;
};

int run_predict(const std::vector<std::string>& positionals, const Settings& settings) {
  PredictOptions options;
  OptionList list;
  options.declare(list);
  list.apply(settings);
  if (options.csv && options.json) fail(ErrorKind::usage, "give --csv or --json, not both");

  Console console;
  const Predictor predictor(read_model(positionals[0]), options.runtime);
  if (options.runtime.device == "auto") console.line("device: " + predictor.runtime().describe());
  int status = 0;
  const auto report = [&](std::string_view error) {
    console.line(fmt::format("holdfast: {}", error));
    status = 1;
  };
  const FoundImages found = find_images(std::span(positionals).subspan(1), console.load_observer());
  for (const std::string& error : found.errors) report(error);

  const Printer printer(predictor, options, list.given("top"));
  printer.print_header();
  const auto print = [&](size_t i, const Prediction& prediction) {
    prediction.logits.empty() ? report(prediction.error) : printer.print(found.files[i], prediction.logits);
  };
  const std::string misfit = predict_files(predictor, found.files, options.runtime.threads, print);
  if (!misfit.empty()) console.load_observer().notice(misfit);
  return status;
}

}  // namespace

Command predict_command() {
  PredictOptions defaults;
  OptionList list;
  defaults.declare(list);
  return {.name = "predict",
          .summary = "Classify images with a trained model",
          .examples =
              "Examples:\n"
              "  holdfast predict runs/a photo.jpg                     # file, class and probability\n"
              "  holdfast predict runs/a photos/ --top 3 --csv > classes.csv\n"
              "  holdfast predict runs/a/model.safetensors *.png --json",
          .positionals = {{"RUN", "a run folder, or its model.safetensors"},
                          {"IMAGE", "images to classify, or folders of them", true}},
          .flags = flags_of(list),
          .run = run_predict};
}

}  // namespace holdfast::cli

#include "kernels/base/error.h"
#include "methods/trainer/data_options.h"
#include "methods/trainer/evaluate.h"
#include "methods/trainer/storage/json.h"
#include "tools/cli/command.h"
#include "tools/cli/console.h"
#include "tools/cli/results_table.h"

namespace holdfast::cli {
namespace {

struct EvalOptions {
  DataRequest data;
  RuntimeOptions runtime;
  bool json = false;
  OptionList list;

  EvalOptions() {
    list.add("data", data.source, "the images to score on, laid out as for train").by_default("required");
    list.add("preset", data.benchmark, "read the files as those of this benchmark").by_default("none");
    declare_reading_options(list, data);
    list.add_switch("json", json, "print JSON");
    runtime.declare(list);
  }
};

void print_json(std::span<const Evaluation> evaluations) {
  Json json;
  for (const auto& [domain, score, of_unknown_classes, trained_on, unscored, task] : evaluations) {
    json["domains"].push_back(domain);
    json["accuracy"].push_back(score.accuracy());
    if (!task.empty()) json["task_accuracy"].push_back(score.task_accuracy());
    json["balanced_accuracy"].push_back(score.balanced_accuracy());
    json["test_counts"].push_back(score.total());
    json["accuracy_intervals"].push_back(bounds_of(score.interval()));
    json["unknown_classes"].push_back(of_unknown_classes);
    json["trained_on"].push_back(trained_on);
    json["unscored"].push_back(unscored.empty() ? Json() : Json(unscored));
  }
  fmt::print("{}\n", to_text(json));
}

void tell_what_was_left_out(const Evaluation& evaluation, Console& console) {
  const std::string& domain = evaluation.domain;
  std::vector<std::string> classes;
  int64_t unknown = 0;
  for (const auto& [name, count] : evaluation.of_unknown_classes) {
    classes.push_back(fmt::format("{} ({})", name, count));
    unknown += count;
  }
  if (unknown > 0) {
    console.notice(fmt::format("{}: left out {} of classes that the model does not know: {}", domain,
                               counted(unknown, "image"), some_of(classes)));
  }
  if (evaluation.trained_on > 0) {
    console.notice(
        fmt::format("{}: left out {} that the run was trained on", domain, counted(evaluation.trained_on, "image")));
  }
  if (!evaluation.unscored.empty()) console.notice(fmt::format("{} is not scored: {}", domain, evaluation.unscored));
}

int run_eval(const std::vector<std::string>& positionals, const Settings& settings) {
  EvalOptions options;
  options.list.apply(settings);
  if (options.data.source.empty() && options.data.benchmark.empty()) fail(ErrorKind::usage, "--data is required");
  options.data.threads = options.runtime.threads;

  Console console;
  const Predictor predictor(read_model(positionals[0]), options.runtime);
  if (options.runtime.device == "auto") console.line("device: " + predictor.runtime().describe());
  const auto evaluations = evaluate(predictor, positionals[0], options.data, console.load_observer());
  for (const Evaluation& evaluation : evaluations) tell_what_was_left_out(evaluation, console);
  options.json ? print_json(evaluations) : print_evaluations(evaluations);
  return 0;
}

}  // namespace

Command eval_command() {
  return {.name = "eval",
          .summary = "Score a trained model on each domain of a data set",
          .examples =
              "Examples:\n"
              "  holdfast eval runs/a --data held-out/\n"
              "  holdfast eval runs/a/model.safetensors --data cameras/ --domains night --json",
          .positionals = {{"RUN", "a run folder, or its model.safetensors"}},
          .flags = flags_of(EvalOptions().list),
          .run = run_eval};
}

}  // namespace holdfast::cli

#include "bench/reference/run.h"

#include <cmath>

#include "data/loader/load.h"
#include "kernels/backend/host/files.h"
#include "methods/trainer/config.h"
#include "methods/trainer/learner.h"
#include "methods/trainer/scenario.h"

namespace holdfast::reference {
namespace {

// With 8 bits of precision, a loss of about 3 can be expected to agree to a few percent.
constexpr double kBf16LossTolerance = 0.03;

double largest_difference(const Values& got, const Values& want) {
  double largest = got.size() == want.size() ? 0 : INFINITY;
  for (size_t i = 0; i < std::min(got.size(), want.size()); ++i) {
    largest = std::isnan(got[i]) ? INFINITY : std::max(largest, std::abs(got[i] - want[i]));
  }
  return largest;
}

Values end_to_end(const nlohmann::json& rows) {
  Values values;
  for (const auto& row : rows) values.insert(values.end(), row.begin(), row.end());
  return values;
}

// The second domain becomes the first again, with its labels moved on by one.
void set_domains_in_conflict(Dataset& data) {
  auto* pixels = const_cast<std::byte*>(data.pixels.get());
  for (size_t i = 0; i < data.domains[0].train.size(); ++i) {
    const int32_t from = data.domains[0].train[i], to = data.domains[1].train[i];
    std::copy_n(data.image(from), data.size.bytes(), pixels + to * data.size.bytes());
    data.labels[to] = (data.labels[from] + 1) % 4;
  }
}

}  // namespace

Run::Run(const std::filesystem::path& golden, const std::string& name)
    : trace(nlohmann::json::parse(read_file(golden / "runs" / (name + ".json")))),
      images(golden / trace["data"].get<std::string>()) {
  for (const auto& option : trace["options"].items()) {
    settings[option.key()] = option.value().is_string() ? option.value().get<std::string>() : option.value().dump();
  }
  settings.insert({"variant", "paper"});
  settings.erase("image-size");  // it is the images' own
  settings["init"] = golden / trace["init"].get<std::string>();
}

std::vector<checks::Deviation> Run::compare(std::unique_ptr<Device> device, DType dtype) const {
  Dataset data = load_dataset({.source = images, .cache = false});
  if (trace.contains("train_override")) set_domains_in_conflict(data);
  LearnerConfig config(settings);
  config.read_initial_weights();
  Scenario scenario({}, {}, [&](const DataRequest&, const LoadObserver&) { return data; }, {});
  scenario.add({}, config.method.options->joins_domains);
  const Dataset& tasks = scenario.tasks();

  Values losses, accuracies, logits;
  Runtime runtime(std::move(device), dtype, config.runtime.executor);
  Learner learner(runtime, tasks, config.resolve_defaults(tasks, [](const std::string&) {}), config.method,
                  {.step = [&](const StepRecord& record) { losses.push_back(record.loss); }});
  for (int domain = 0; domain < std::ssize(tasks.domains); ++domain) {
    for (size_t epoch = 0, count = learner.begin_task(domain); epoch < count; ++epoch) {
      for (learner.begin_epoch(epoch); learner.advance() > 0;) continue;
    }
    learner.end_task();
    if (dtype == DType::bf16) continue;
    for (const Domain& tested : data.domains) accuracies.push_back(learner.score(tested.test).accuracy());
  }
  if (dtype == DType::bf16)
    return {{"a step's loss", relative_error(losses, trace["step_losses"]), kBf16LossTolerance}};

  for (const Domain& domain : data.domains) {  // the file names sort as the data set's rows do
    learner.inference().for_each_logits(domain.test, 8, [&](size_t, std::span<const float> row) {
      logits.insert(logits.end(), row.begin(), row.end());
    });
  }
  const nlohmann::json& tolerance = trace["tolerance"];
  return {{"a step's loss", largest_difference(losses, trace["step_losses"]), tolerance["step_losses"]},
          {"an accuracy", largest_difference(accuracies, end_to_end(trace["accuracy_matrix"])),
           tolerance["accuracy_matrix"]},
          {"a logit", largest_difference(logits, end_to_end(trace["test_logits"])), tolerance["test_logits"]}};
}

}  // namespace holdfast::reference

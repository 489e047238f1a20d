#include "tools/report/stored_results.h"

#include <algorithm>
#include <cmath>

#include "kernels/backend/host/files.h"
#include "kernels/base/error.h"
#include "methods/trainer/storage/json.h"
#include "methods/trainer/storage/run_folder.h"

namespace holdfast::report {
namespace {

namespace fs = std::filesystem;

bool is_there(const fs::path& file) {
  std::error_code absent;
  return fs::exists(file, absent);
}

Option::Value option_value(const Json& value) {
  if (value.is_number_integer()) return value.get<int64_t>();
  if (value.is_number()) return value.get<double>();
  return value.get<std::string>();
}

// With NaN for null.
std::vector<double> numbers_in(const Json& list, size_t count) {
  std::vector<double> numbers(count);
  for (size_t i = 0; i < count; ++i) numbers[i] = list.at(i).is_null() ? NAN : list[i].get<double>();
  return numbers;
}

// Version 0.1.0 has no `lessons`, since it learnt each domain once. Empty if it makes no sense.
Tasks tasks_in(const Json& json) {
  if (json.contains("lessons")) return json["lessons"];
  Tasks tasks;
  for (int domain = 0; domain < std::ssize(json.at("domains")); ++domain) {
    const int task = json.at("lesson_of_domain").at(domain);
    if (task == std::ssize(tasks)) tasks.emplace_back();
    if (tasks.empty() || task != std::ssize(tasks) - 1) return {};
    tasks.back().push_back(domain);
  }
  return tasks;
}

// Version 0.1.0 has no count of each class's test images, so they are taken to be equally many.
Score score_in(const Json& json, size_t domain) {
  const std::vector<double> recalls = numbers_in(json.at("recall").at(domain), json.at("classes").size());
  Score score = Score::of_none(recalls.size());
  int64_t left = json.at("test_counts").at(domain);
  int64_t classes_left = std::ranges::count_if(recalls, [](double recall) { return !std::isnan(recall); });
  for (size_t label = 0; label < recalls.size(); ++label) {
    if (std::isnan(recalls[label])) continue;
    const int64_t count = json.contains("class_test_counts")
                              ? json["class_test_counts"].at(domain).at(label).get<int64_t>()
                              : left / classes_left--;
    left -= score.images[label] = count;
    score.right[label] = std::llround(recalls[label] * static_cast<double>(count));
  }
  return score;
}

// Throws Json::exception, or returns none, for what makes no sense.
std::optional<Results> results_in(const Json& json) {
  Results results{.method = json.at("method"),
                  .classes = json.at("classes"),
                  .parameters = json.at("parameters"),
                  .device = json.at("device"),
                  .seconds = json.at("seconds")};
  for (const auto& option : json.at("options").items()) {
    results.options.emplace_back(option.key(), option_value(option.value()));
  }
  const Json &names = json.at("domains"), &matrix = json.at("accuracy_matrix");
  for (const std::vector<int>& members : tasks_in(json)) {
    const int task = results.task_count();
    for (const int domain : members) {
      if (domain < 0 || domain > std::ssize(results.domains)) return std::nullopt;
      if (domain < std::ssize(results.domains)) {
        results.add_to_task(domain, task);
      } else {
        results.add_domain(names.at(domain), task);
      }
    }
    if (members.empty()) return std::nullopt;
  }
  const size_t learnt = json.at("domains_learnt");
  for (size_t domain = 0; json.contains("task_classes") && domain < names.size(); ++domain) {
    const Json& labels = json["task_classes"].at(domain);
    results.task_classes.push_back({labels.at(0).get<int>(), labels.back().get<int>() + int64_t{1}});
  }
  if (results.domains.size() != names.size() || learnt == 0 || learnt > names.size()) return std::nullopt;
  for (int task = 0; task < results.task_count(); ++task) {
    // `domains_learnt` does not count a task that only repeats domains, but its scores show that it is done.
    const auto is_null = [](const Json& cell) { return cell.is_null(); };
    if (task > results.first_task_of(static_cast<int>(learnt) - 1) &&
        (!json.contains("lessons") || std::all_of(matrix.at(task).begin(), matrix.at(task).end(), is_null)))
      break;
    results.accuracy.push_back(numbers_in(matrix.at(task), names.size()));
    if (results.is_class_incremental()) {
      results.task_accuracy.push_back(numbers_in(json.at("task_accuracy_matrix").at(task), names.size()));
    }
  }
  for (size_t domain = 0; domain < names.size(); ++domain) {
    results.latest[domain] = score_in(json, domain);
    if (json.contains("unscored") && !json["unscored"].at(domain).is_null()) {
      json["unscored"][domain].get_to(results.unscored[domain]);
    }
  }
  return results;
}

Results parse_results(const fs::path& file) {
  try {
    const Json json = Json::parse(read_file(file));
    if (json.at("format") != 1) fail(ErrorKind::data, "{} is of a newer format; upgrade holdfast", file.string());
    if (std::optional<Results> results = results_in(json)) return std::move(*results);
  } catch (const Json::exception&) {  // every kind of fault gets the message below
  }
  fail(ErrorKind::data, "{} is damaged, or is not the results of a run; restore it from a copy", file.string());
}

}  // namespace

bool has_results(const fs::path& folder) {
  return is_there(folder / kResultsFileName) || is_there(folder / kCheckpointFileName);
}

Results read_results(const fs::path& folder, double last_task_begun) {
  if (is_there(folder / kResultsFileName)) {
    Results results = parse_results(folder / kResultsFileName);
    if (last_task_begun < results.task_count() || !is_there(folder / kCheckpointFileName)) return results;
  }
  return Checkpoint::read(folder).history.results;
}

}  // namespace holdfast::report

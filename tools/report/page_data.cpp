#include "tools/report/page_data.h"

#include <sstream>

#include "kernels/base/error.h"
#include "methods/analysis/files.h"
#include "tools/report/findings.h"
#include "tools/report/table.h"

namespace holdfast::report {
namespace {

using ImageNumbers = std::map<std::string, size_t>;  // runs show the same images, so the page holds each once

// With no `images` it leaves out the attention map too, in which an image's outline shows.
Json shortened(const Json& example, size_t classes, ImageNumbers* images) {
  Json brief;
  for (const char* key : {"lesson", "domain", "label", "predicted"}) brief[key] = example.at(key).get<int>();
  for (size_t label = 0; label < classes; ++label)
    brief["logits"].push_back(rounded(example.at("logits").at(label), 3));
  if (images == nullptr) return brief;
  brief["picture"] = images->try_emplace(example.at("picture"), images->size()).first->second;
  for (const Json& line : example.at("attention")) {
    Json& percentages = brief["attention"].emplace_back();
    for (const Json& value : line) percentages.push_back(std::lround(100 * value.get<double>()));
  }
  return brief;
}

// From just after their domain was last learnt, and from the latest task.
Json examples_of(const RunRecord& run, ImageNumbers* images) {
  const Results& results = run.results;
  const std::filesystem::path file = run.folder / kExamplesFileName;
  std::istringstream log(read_log(file));
  Json examples = Json::array();
  try {
    for (std::string line; std::getline(log, line);) {
      const Json example = Json::parse(line);
      const int task = example.at("lesson"), latest = results.tasks_learnt() - 1;
      const size_t domain = example.at("domain");
      if (task > latest || domain >= results.domains.size()) continue;
      if (task != latest && task != last_task_of(results, static_cast<int>(domain))) continue;
      if (!example.at("picture").get<std::string>().starts_with("data:image/")) continue;
      examples.push_back(shortened(example, std::min(results.classes.size(), example.at("logits").size()), images));
    }
  } catch (const Json::exception&) {
    fail(ErrorKind::data, "{} is damaged; restore it, or move it away", file.string());
  }
  return examples;
}

Findings findings_of(const Group& group) {
  std::vector<const Results*> seeds;
  seeds.reserve(group.runs.size());
  for (const RunRecord* run : group.runs) seeds.push_back(&run->results);
  return Findings(seeds);
}

Json bounds(const Interval& interval) {
  return std::isnan(interval.low) ? Json()
                                  : Json{{"low", rounded(interval.low, 5)}, {"high", rounded(interval.high, 5)}};
}

Json group_data(const Group& group, ImageNumbers* images) {
  const Results& results = group.results();
  const Findings findings = findings_of(group);
  Json data = {{"label", group.label},
               {"buffer_series", group.buffer_series},
               {"options", group.options},
               {"domains", results.domains},
               {"classes", results.classes},
               {"lesson_of_domain", results.first_tasks()},
               {"domains_of_lesson", results.tasks},
               {"lessons_learnt", results.tasks_learnt()},
               {"parameters", results.parameters},
               {"last_interval", bounds(findings.last_accuracy())},
               {"test_pictures", findings.test_images()},
               {"notes", findings.notes()},
               {"intervals", Json::array()},
               {"terms", Json::array()},
               {"examples", Json::array()}};
  for (int task = 0; task < results.task_count(); ++task) {
    const auto is_new = [&](int domain) { return results.first_task_of(domain) == task; };
    data["lessons"].push_back(results.task_name(task) +
                              (std::ranges::any_of(results.tasks[task], is_new) ? "" : " again"));
  }
  for (int domain = 0; domain < std::ssize(results.domains); ++domain) {
    data["last_lesson_of_domain"].push_back(last_task_of(results, domain));
    data["test_counts"].push_back(results.latest[domain].total());
    for (int task = 0; task < results.tasks_learnt(); ++task) {
      data["intervals"][task].push_back(bounds(findings.accuracy(task, domain)));
    }
  }
  for (size_t i = 0; const RunRecord* run : group.runs) {
    data["runs"].push_back(
        {{"folder", group.folders[i++]}, {"seed", run->results.settings()["seed"]}, {"device", run->results.device}});
    if (data["terms"].empty()) data["terms"] = run->terms;
    if (data["examples"].empty()) data["examples"] = examples_of(*run, images);
  }
  for (const auto& [name, first] : group.runs[0]->measures) {
    std::vector<const Measure*> measures;
    measures.reserve(group.runs.size());
    for (const RunRecord* run : group.runs) measures.push_back(&run->measures.at(name));
    data["measures"][name] = Measure::summarize(measures);
  }
  return data;
}

// The groups that may have the highest final accuracy. Unfinished ones take no part.
std::vector<size_t> contenders_among(std::span<const Group> groups) {
  std::vector<size_t> indices;
  std::vector<Interval> scores;
  for (size_t i = 0; i < groups.size(); ++i) {
    const Interval score = findings_of(groups[i]).last_accuracy();
    if (!groups[i].results().is_finished() || std::isnan(score.value)) continue;
    indices.push_back(i);
    scores.push_back(score);
  }
  std::vector<size_t> found = contenders(scores);
  for (size_t& index : found) index = indices[index];
  return found;
}

}  // namespace

Json page_data(std::span<const Group> groups, bool with_images) {
  ImageNumbers numbers;
  Json data = {{"groups", Json::array()}, {"contenders", contenders_among(groups)}, {"pictures", Json::array()}};
  for (const Group& group : groups) data["groups"].push_back(group_data(group, with_images ? &numbers : nullptr));
  for (const auto& [url, number] : numbers) data["pictures"][number] = url;
  return data;
}

}  // namespace holdfast::report

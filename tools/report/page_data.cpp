#include "tools/report/page_data.h"

#include "kernels/base/error.h"
#include "methods/analysis/files.h"
#include "tools/report/findings.h"
#include "tools/report/table.h"

namespace holdfast::report {
namespace {

using PictureNumbers = std::map<std::string, size_t>;  // runs show the same pictures, so the page holds each once

// With no `pictures` it leaves out the attention map too, in which a picture's outline shows.
Json shortened(const Json& example, size_t classes, PictureNumbers* pictures) {
  Json brief;
  for (const char* key : {"lesson", "domain", "label", "predicted"}) brief[key] = example.at(key).get<int>();
  for (size_t label = 0; label < classes; ++label)
    brief["logits"].push_back(rounded(example.at("logits").at(label), 3));
  if (pictures == nullptr) return brief;
  brief["picture"] = pictures->try_emplace(example.at("picture"), pictures->size()).first->second;
  for (const Json& line : example.at("attention")) {
    Json& percentages = brief["attention"].emplace_back();
    for (const Json& value : line) percentages.push_back(std::lround(100 * value.get<double>()));
  }
  return brief;
}

// From just after their domain was last learnt, and from the latest lesson.
Json examples_of(const RunRecord& run, PictureNumbers* pictures) {
  const Results& results = run.results;
  const std::filesystem::path file = run.folder / kExamplesFileName;
  const std::string log = read_log(file);
  Json examples = Json::array();
  try {
    for (std::string_view text = log; !text.empty();) {
      const Json example = Json::parse(take_line(text));
      const int lesson = example.at("lesson"), latest = results.lessons_learnt() - 1;
      const size_t domain = example.at("domain");
      if (lesson > latest || domain >= results.domains.size()) continue;
      if (lesson != latest && lesson != last_lesson_of(results, static_cast<int>(domain))) continue;
      if (!example.at("picture").get<std::string>().starts_with("data:image/")) continue;
      examples.push_back(shortened(example, std::min(results.classes.size(), example.at("logits").size()), pictures));
    }
  } catch (const Json::exception&) {
    fail(ErrorKind::data, "{} is damaged; restore it, or move it away", file.string());
  }
  return examples;
}

Findings findings_of(const Group& group) {
  std::vector<const Results*> seeds;
  for (const RunRecord* run : group.runs) seeds.push_back(&run->results);
  return Findings(seeds);
}

Json bounds(const Interval& interval) {
  return std::isnan(interval.low) ? Json()
                                  : Json{{"low", rounded(interval.low, 5)}, {"high", rounded(interval.high, 5)}};
}

Json group_data(const Group& group, PictureNumbers* pictures) {
  const Results& results = group.results();
  const Findings findings = findings_of(group);
  Json data = {{"label", group.label},
               {"buffer_series", group.buffer_series},
               {"options", group.options},
               {"domains", results.domains},
               {"classes", results.classes},
               {"lesson_of_domain", results.lesson_of},
               {"domains_of_lesson", results.lessons},
               {"lessons_learnt", results.lessons_learnt()},
               {"parameters", results.parameters},
               {"last_interval", bounds(findings.last_accuracy())},
               {"test_pictures", findings.test_pictures()},
               {"notes", findings.notes()},
               {"intervals", Json::array()},
               {"terms", Json::array()},
               {"examples", Json::array()}};
  for (int lesson = 0; lesson < results.lesson_count(); ++lesson) {
    const auto is_new = [&](int domain) { return results.lesson_of[domain] == lesson; };
    data["lessons"].push_back(results.lesson_name(lesson) +
                              (std::ranges::any_of(results.lessons[lesson], is_new) ? "" : " again"));
  }
  for (int domain = 0; domain < std::ssize(results.domains); ++domain) {
    data["last_lesson_of_domain"].push_back(last_lesson_of(results, domain));
    data["test_counts"].push_back(results.latest[domain].total());
    for (int lesson = 0; lesson < results.lessons_learnt(); ++lesson) {
      data["intervals"][lesson].push_back(bounds(findings.accuracy(lesson, domain)));
    }
  }
  for (size_t i = 0; const RunRecord* run : group.runs) {
    data["runs"].push_back(
        {{"folder", group.folders[i++]}, {"seed", run->results.settings()["seed"]}, {"device", run->results.device}});
    if (data["terms"].empty()) data["terms"] = run->terms;
    if (data["examples"].empty()) data["examples"] = examples_of(*run, pictures);
  }
  for (const auto& [name, first] : group.runs[0]->measures) {
    std::vector<const Measure*> measures;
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

Json page_data(std::span<const Group> groups, bool with_pictures) {
  PictureNumbers numbers;
  Json data = {{"groups", Json::array()}, {"contenders", contenders_among(groups)}, {"pictures", Json::array()}};
  for (const Group& group : groups) data["groups"].push_back(group_data(group, with_pictures ? &numbers : nullptr));
  for (const auto& [url, number] : numbers) data["pictures"][number] = url;
  return data;
}

}  // namespace holdfast::report

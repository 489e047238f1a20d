#include "tools/report/page_data.h"

#include "kernels/common/error.h"
#include "methods/training/analysis/files.h"
#include "tools/report/table.h"

namespace holdfast::report {
namespace {

using PictureNumbers = std::map<std::string, size_t>;  // runs show the same pictures, so the page holds each once

Json shortened(const Json& example, size_t classes, PictureNumbers& pictures) {
  Json brief = {{"picture", pictures.try_emplace(example.at("picture"), pictures.size()).first->second}};
  for (const char* key : {"lesson", "domain", "label", "predicted"}) brief[key] = example.at(key).get<int>();
  for (size_t label = 0; label < classes; ++label)
    brief["logits"].push_back(rounded(example.at("logits").at(label), 3));
  for (const Json& line : example.at("attention")) {
    Json& percentages = brief["attention"].emplace_back();
    for (const Json& value : line) percentages.push_back(std::lround(100 * value.get<double>()));
  }
  return brief;
}

// From just after their domain was learnt, and from the latest lesson.
Json examples_of(const RunRecord& run, PictureNumbers& pictures) {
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
      if (lesson != latest && lesson != results.lesson_of[domain]) continue;
      if (!example.at("picture").get<std::string>().starts_with("data:image/")) continue;
      examples.push_back(shortened(example, std::min(results.classes.size(), example.at("logits").size()), pictures));
    }
  } catch (const Json::exception&) {
    fail(ErrorKind::data, "{} is damaged; restore it, or move it away", file.string());
  }
  return examples;
}

Json group_data(const Group& group, PictureNumbers& pictures) {
  const Results& results = group.results();
  Json data = {{"label", group.label},
               {"buffer_series", group.buffer_series},
               {"options", group.options},
               {"domains", results.domains},
               {"classes", results.classes},
               {"lesson_of_domain", results.lesson_of},
               {"lessons_learnt", results.lessons_learnt()},
               {"parameters", results.parameters},
               {"terms", Json::array()},
               {"examples", Json::array()}};
  for (int lesson = 0; lesson < results.lesson_count(); ++lesson)
    data["lessons"].push_back(results.lesson_name(lesson));
  for (const RunRecord* run : group.runs) {
    data["runs"].push_back(
        {{"folder", run->folder.string()}, {"seed", run->results.settings()["seed"]}, {"device", run->results.device}});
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

}  // namespace

Json page_data(std::span<const Group> groups) {
  PictureNumbers numbers;
  Json data = {{"groups", Json::array()}, {"pictures", Json::array()}};
  for (const Group& group : groups) data["groups"].push_back(group_data(group, numbers));
  for (const auto& [url, number] : numbers) data["pictures"][number] = url;
  return data;
}

}  // namespace holdfast::report

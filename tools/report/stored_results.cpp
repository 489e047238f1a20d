#include "tools/report/stored_results.h"

#include <cmath>

#include "kernels/common/error.h"
#include "kernels/common/files.h"
#include "methods/training/json.h"
#include "methods/training/run_folder.h"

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

// Throws Json::exception, or returns none, for what makes no sense.
std::optional<Results> results_in(const Json& json) {
  Results results{.method = json.at("method"),
                  .classes = json.at("classes"),
                  .parameters = json.value("parameters", int64_t{0}),
                  .device = json.value("device", ""),
                  .seconds = json.value("seconds", 0.0)};
  for (const auto& option : json.at("options").items()) {
    results.options.emplace_back(option.key(), option_value(option.value()));
  }
  const Json& matrix = json.at("accuracy_matrix");
  for (size_t domain = 0; domain < json.at("domains").size(); ++domain) {
    // Before lesson_of_domain there was a lesson for each domain, or one for all.
    const int lesson = json.contains("lesson_of_domain") ? json["lesson_of_domain"].at(domain).get<int>()
                       : matrix.size() == 1              ? 0
                                                         : static_cast<int>(domain);
    if (lesson != results.lesson_count() && (domain == 0 || lesson != results.lesson_of.back())) return std::nullopt;
    results.add_domain(json["domains"].at(domain), lesson);
    results.latest.back().pictures = {json.at("test_counts").at(domain).get<int64_t>()};
  }
  const auto learnt = json.value("domains_learnt", results.domains.size());
  if (learnt == 0 || learnt > results.domains.size()) return std::nullopt;
  for (int lesson = 0; lesson <= results.lesson_of[learnt - 1]; ++lesson) {
    std::vector<double>& row = results.accuracy.emplace_back();
    for (size_t domain = 0; domain < results.domains.size(); ++domain) {
      const Json& cell = matrix.at(lesson).at(domain);
      row.push_back(cell.is_null() ? NAN : cell.get<double>());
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

Results read_results(const fs::path& folder, double last_lesson_begun) {
  if (is_there(folder / kResultsFileName)) {
    Results results = parse_results(folder / kResultsFileName);
    if (last_lesson_begun < results.lesson_count() || !is_there(folder / kCheckpointFileName)) return results;
  }
  return Checkpoint::read(folder).history.results;
}

}  // namespace holdfast::report

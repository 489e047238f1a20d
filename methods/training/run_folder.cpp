#include "methods/training/run_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <numeric>

#include "kernels/common/error.h"
#include "kernels/common/files.h"
#include "methods/training/json.h"
#include "methods/training/model_file.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

constexpr const char *kResultsName = "results.json", *kLogName = "steps.csv";
constexpr int kResultsFormat = 1;

[[noreturn]] void refuse_used(const fs::path& folder) {
  fail(ErrorKind::usage, "--out {} already holds a run, which this version cannot resume; choose another folder",
       folder.string());
}

Json or_null(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

}  // namespace

AccuracyMatrix Results::matrix(double (Score::*measure)() const) const {
  AccuracyMatrix rows(scores.size());
  for (size_t i = 0; i < scores.size(); ++i) {
    for (const Score& score : scores[i]) rows[i].push_back((score.*measure)());
  }
  return rows;
}

Metrics Results::metrics(double (Score::*measure)() const) const {
  const AccuracyMatrix rows = matrix(measure);
  if (lessons.size() == domains.size()) return Metrics::of(rows);
  return {std::accumulate(rows[0].begin(), rows[0].end(), 0.0) / static_cast<double>(domains.size())};
}

void RunFolder::require_unused(const fs::path& folder) {
  std::error_code unreadable;
  for (const char* name : {kResultsName, kLogName, kModelFileName}) {
    if (fs::exists(folder / name, unreadable)) refuse_used(folder);
  }
  fs::path existing = fs::absolute(folder);
  while (!fs::exists(existing, unreadable)) existing = existing.parent_path();
  if (!fs::is_directory(existing) || access(existing.c_str(), W_OK) != 0) {
    fail(ErrorKind::usage, "--out {}: {} is not a folder that can be written to", folder.string(), existing.string());
  }
}

RunFolder::RunFolder(fs::path folder, std::span<const std::string_view> term_names) : folder_(std::move(folder)) {
  std::error_code failed;  // creating the log will say why
  fs::create_directories(folder_, failed);
  // Of two runs started at once, only one can create it.
  const int claim = open((folder_ / kLogName).c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
  if (claim < 0 && errno == EEXIST) refuse_used(folder_);
  if (claim < 0) fail(ErrorKind::data, "cannot write in {}: {}", folder_.string(), std::strerror(errno));
  close(claim);
  log_.open(folder_ / kLogName);
  log_ << fmt::format("step,domain,epoch,stage,loss,{}\n", fmt::join(term_names, ","));
}

RunFolder::~RunFolder() {
  std::error_code ignored;
  if (!has_steps_) fs::remove(folder_ / kLogName, ignored);
}

fs::path RunFolder::model_path() const { return folder_ / kModelFileName; }

void RunFolder::require_log_written() {
  if (!log_) fail(ErrorKind::data, "cannot write {}: {}", (folder_ / kLogName).string(), std::strerror(errno));
}

void RunFolder::append(const StepRecord& record) {
  line_.clear();
  const auto end = std::back_inserter(line_);
  fmt::format_to(end, "{},{},{},{},{:.9g}", record.step, record.domain, record.epoch.number, record.epoch.stage,
                 record.loss);
  for (const std::optional<float>& term : record.terms)
    term ? fmt::format_to(end, ",{:.7g}", *term) : fmt::format_to(end, ",");
  log_ << line_ << '\n';
  require_log_written();
  has_steps_ = true;
}

void RunFolder::write(const Results& results) {
  log_.flush();
  require_log_written();

  Json options = Json::object(), recall, test_counts;
  for (const auto& option : results.options)
    std::visit([&](const auto& value) { options[option.first] = value; }, option.second);
  for (const Score& score : results.scores.back()) {
    test_counts.push_back(std::accumulate(score.pictures.begin(), score.pictures.end(), int64_t{0}));
    recall.emplace_back();
    for (size_t label = 0; label < results.classes.size(); ++label)
      recall.back().push_back(or_null(score.recall(label)));
  }
  const auto square = [&](Json matrix) {
    while (matrix.size() < results.lessons.size()) matrix.push_back(std::vector<Json>(results.domains.size()));
    return matrix;
  };
  const Metrics metrics = results.metrics();
  const Json json = {{"format", kResultsFormat},
                     {"version", HOLDFAST_VERSION},
                     {"method", results.method},
                     {"options", options},
                     {"domains", results.domains},
                     {"classes", results.classes},
                     {"domains_learnt", results.scores.size() * results.domains.size() / results.lessons.size()},
                     {"accuracy_matrix", square(results.matrix())},
                     {"last_accuracy", metrics.last_accuracy},
                     {"bwt", or_null(metrics.backward_transfer)},
                     {"forgetting", or_null(metrics.forgetting)},
                     {"balanced_accuracy_matrix", square(results.matrix(&Score::balanced_accuracy))},
                     {"recall", recall},
                     {"test_counts", test_counts},
                     {"parameters", results.parameters},
                     {"device", results.device},
                     {"seconds", results.seconds}};
  replace_file(folder_ / kResultsName, {to_text(json, 2), "\n"});
}

}  // namespace holdfast

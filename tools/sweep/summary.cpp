#include "tools/sweep/summary.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/backend/host/files.h"
#include "kernels/base/error.h"
#include "tools/report/findings.h"

namespace holdfast::sweep {
namespace {

namespace fs = std::filesystem;
using Kind = Table::Column::Kind;
using State = Outcome::State;

std::string rounded(double value) {
  const std::string text = fmt::format("{:.2f}", value);
  return text == "-0.00" ? "0.00" : text;
}

Table::Cell mean_of(std::span<const Entry> entries, const std::string& metric) {
  std::vector<double> values;
  for (const Entry& entry : entries) {
    if (entry.outcome.scores.contains(metric)) values.push_back(entry.outcome.scores.at(metric));
  }
  if (values.empty()) return {};
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {rounded(mean), count > 1 && metric != "parameters" ? rounded(std::sqrt(squares / (count - 1))) : ""};
}

// Of the finished runs' last accuracy; NaN if there are none.
Interval interval_of(std::span<const Entry> entries) {
  std::vector<Interval> seeds;
  for (const Entry& entry : entries) {
    if (entry.outcome.state != State::finished) continue;
    const auto fraction = [&scores = entry.outcome.scores](const char* name) {
      return scores.contains(name) ? scores.at(name) / 100 : NAN;
    };
    seeds.push_back({fraction("last_accuracy"), fraction(Outcome::kLow), fraction(Outcome::kHigh)});
  }
  return report::across_seeds(seeds);
}

Table::Cell interval_cell(std::span<const Entry> entries) {
  const Interval interval = interval_of(entries);
  return std::isnan(interval.low) ? Table::Cell{}
                                  : Table::Cell{rounded(100 * interval.low), rounded(100 * interval.high)};
}

Table::Cell test_count_cell(std::span<const Entry> entries) {
  for (const Entry& entry : entries) {
    const Outcome::Scores& scores = entry.outcome.scores;
    if (scores.contains(Outcome::kTestImages)) return {fmt::format("{:.0f}", scores.at(Outcome::kTestImages))};
  }
  return {};
}

bool is_choice_within_noise(const RowRuns& runs, size_t trial_seeds) {
  std::vector<Interval> candidates;
  for (size_t first = 0; first < runs.trials.size(); first += trial_seeds) {
    const Interval score = interval_of(std::span(runs.trials).subspan(first, trial_seeds));
    if (!std::isnan(score.value)) candidates.push_back(score);
  }
  return runs.finals[0].candidate != nullptr && report::contenders(candidates).size() > 1;
}

size_t count_of(std::span<const Entry> entries, State state) {
  return std::count_if(entries.begin(), entries.end(),
                       [&](const Entry& entry) { return entry.outcome.state == state; });
}

// "1 of 6 trials diverged, 2 failed".
std::string note_on(const RowRuns& runs, bool is_from_earlier_release) {
  std::vector<std::string> parts;
  if (is_from_earlier_release) parts.emplace_back("earlier release (before the tuned variant)");
  for (const std::vector<Entry>* entries : {&runs.trials, &runs.finals}) {
    const std::string of = entries == &runs.trials ? fmt::format(" of {} trials", entries->size()) : "";
    const auto add = [&](size_t count, std::string_view what) {
      if (count > 0) parts.push_back(fmt::format("{}{} {}", count, of, what));
    };
    add(count_of(*entries, State::diverged), "diverged");
    add(count_of(*entries, State::failed), "failed");
    add(count_of(*entries, State::waiting) + count_of(*entries, State::begun), "unfinished");
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

// "2 no better than chance, chosen within the noise".
std::string caution_on(const RowRuns& runs, size_t trial_seeds) {
  std::vector<std::string> parts;
  for (const auto& [name, what] : {std::pair{Outcome::kChance, "no better than chance"},
                                   std::pair{Outcome::kHiddenDrop, "with a drop that the mean hides"}}) {
    const auto holds = [name = name](const Entry& entry) { return entry.outcome.scores.contains(name); };
    if (const auto count = std::ranges::count_if(runs.finals, holds))
      parts.push_back(fmt::format("{} {}", count, what));
  }
  if (is_choice_within_noise(runs, trial_seeds)) parts.emplace_back("chosen within the noise");
  return fmt::format("{}", fmt::join(parts, ", "));
}

// CLUE's metric keeps its name, but a reader must not take it for the usual one.
Table::Column column_of(const std::string& metric, const std::string& prefix = "") {
  return {prefix + metric, Kind::mean, metric == "forgetting" ? prefix + "relative forgetting" : ""};
}

const Table::Column kIntervalColumn{"last_accuracy", Kind::interval, "95% interval"};
const Table::Column kTestCountColumn{Outcome::kTestImages, Kind::number};

Table with_axes(const Plan& plan) {
  Table table;
  for (const Axis& axis : plan.file().grid) table.columns.push_back({axis.name});
  return table;
}

std::vector<Table::Cell>& add_row(Table& table, const Row& row) {
  std::vector<Table::Cell>& cells = table.rows.emplace_back();
  for (const std::string& label : row.labels) cells.push_back({label});
  return cells;
}

}  // namespace

Table table_of_rows(const Plan& plan, std::span<const Settings> published) {
  Table table = with_axes(plan);
  for (const Row& row : plan.rows()) add_row(table, row);
  const auto add_column = [&](const Table::Column& column, const std::function<Table::Cell(size_t)>& cell) {
    table.columns.push_back(column);
    for (size_t row = 0; row < table.rows.size(); ++row) table.rows[row].push_back(cell(row));
  };
  const std::vector<RowRuns>& runs = plan.runs();
  for (const std::string& metric : plan.file().metrics) {
    const auto lacks_it = [&](const RowRuns& row) { return mean_of(row.finals, metric).text.empty(); };
    if (metric == "last_task_accuracy" && std::ranges::all_of(runs, lacks_it)) continue;  // no run has --tasks
    add_column(column_of(metric), [&](size_t row) { return mean_of(runs[row].finals, metric); });
    if (metric == "last_accuracy")
      add_column(kIntervalColumn, [&](size_t row) { return interval_cell(runs[row].finals); });
    if (std::none_of(published.begin(), published.end(), [&](const Settings& row) { return row.contains(metric); })) {
      continue;
    }
    add_column(column_of(metric, "published_"), [&](size_t row) {
      Settings values = published[row];
      return Table::Cell{values[metric], values[metric + "_sd"]};
    });
  }
  add_column(kTestCountColumn, [&](size_t row) { return test_count_cell(runs[row].finals); });
  add_column({"seeds", Kind::number},
             [&](size_t row) { return Table::Cell{std::to_string(count_of(runs[row].finals, State::finished))}; });
  add_column({"chosen"}, [&](size_t row) {
    const Candidate* chosen = runs[row].finals[0].candidate;
    return Table::Cell{chosen != nullptr ? chosen->label : ""};
  });
  add_column({"note"}, [&](size_t row) { return Table::Cell{note_on(runs[row], plan.is_from_earlier_release())}; });
  add_column({"caution"},
             [&](size_t row) { return Table::Cell{caution_on(runs[row], plan.file().trial_seeds.size())}; });
  table.drop_empty_text_columns();
  return table;
}

Table table_of_runs(const Plan& plan, const std::map<size_t, std::string>& times) {
  Table table = with_axes(plan);
  table.columns.insert(table.columns.end(), {{"trial"},
                                             {"seed", Kind::number},
                                             {"state"},
                                             {"last_accuracy", Kind::number},
                                             kIntervalColumn,
                                             kTestCountColumn,
                                             {"time"},
                                             {"folder"},
                                             {"error"}});
  for (const Entry* entry : plan.entries()) {
    std::vector<Table::Cell>& cells = add_row(table, plan.rows()[entry->row]);
    cells.insert(cells.end(), {{plan.is_trial(*entry) ? entry->candidate->label : ""},
                               {std::to_string(entry->seed)},
                               {std::string(entry->outcome.state_name())},
                               mean_of({entry, 1}, "last_accuracy"),
                               interval_cell({entry, 1}),
                               test_count_cell({entry, 1}),
                               {times.contains(entry->number) ? times.at(entry->number) : ""},
                               {entry->job ? entry->job->folder.filename() : ""},
                               {entry->outcome.error}});
  }
  table.drop_empty_text_columns();
  return table;
}

void write_tables(const Plan& plan, std::span<const Settings> published) {
  const fs::path& out = plan.file().out;
  if (std::error_code error; fs::create_directories(out, error), error) {
    fail(ErrorKind::data, "cannot make the folder {}: {}", out.string(), error.message());
  }
  const auto write = [&](std::string_view ending, const std::string& text) {
    const fs::path path = out / plan.file().name().append(ending);
    if (std::error_code absent; fs::equivalent(path, plan.file().published, absent)) {
      fail(ErrorKind::usage, "the table would replace the published values in {}; choose another out", path.string());
    }
    replace_file(path, {text});
  };
  const Table table = table_of_rows(plan, published);
  write(".csv", table.render(Format::csv));
  write(".txt", table.render(Format::text));
  write(".md", table.render(Format::markdown));
  write(".tex", table.render(Format::latex));
  write("-runs.csv", table_of_runs(plan).render(Format::csv));
}

size_t count_other_runs(const Plan& plan) {
  std::set<fs::path> others;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(plan.file().out, absent)) {
    if (fs::exists(entry.path() / kLockFileName, absent)) others.insert(entry.path());
  }
  for (const Entry* entry : plan.entries()) {
    if (entry->job) others.erase(entry->job->folder);
  }
  return others.size();
}

}  // namespace holdfast::sweep

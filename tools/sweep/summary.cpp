#include "tools/sweep/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/common/error.h"
#include "kernels/common/files.h"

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

size_t count_of(std::span<const Entry> entries, State state) {
  return std::count_if(entries.begin(), entries.end(),
                       [&](const Entry& entry) { return entry.outcome.state == state; });
}

// "1 of 6 trials diverged, 2 failed".
std::string note_on(const RowRuns& runs) {
  std::vector<std::string> parts;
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
  const auto add_column = [&](const std::string& name, Kind kind, const std::function<Table::Cell(size_t)>& cell) {
    table.columns.push_back({name, kind});
    for (size_t row = 0; row < table.rows.size(); ++row) table.rows[row].push_back(cell(row));
  };
  const std::vector<RowRuns>& runs = plan.runs();
  for (const std::string& metric : plan.file().metrics) {
    add_column(metric, Kind::mean, [&](size_t row) { return mean_of(runs[row].finals, metric); });
    if (std::none_of(published.begin(), published.end(), [&](const Settings& row) { return row.contains(metric); })) {
      continue;
    }
    add_column("published_" + metric, Kind::mean, [&](size_t row) {
      Settings values = published[row];
      return Table::Cell{values[metric], values[metric + "_sd"]};
    });
  }
  add_column("seeds", Kind::number,
             [&](size_t row) { return Table::Cell{std::to_string(count_of(runs[row].finals, State::finished))}; });
  add_column("chosen", Kind::text, [&](size_t row) {
    const Candidate* chosen = runs[row].finals[0].candidate;
    return Table::Cell{chosen != nullptr ? chosen->label : ""};
  });
  add_column("note", Kind::text, [&](size_t row) { return Table::Cell{note_on(runs[row])}; });
  table.drop_empty_text_columns();
  return table;
}

Table table_of_runs(const Plan& plan, const std::map<size_t, std::string>& times) {
  Table table = with_axes(plan);
  table.columns.insert(
      table.columns.end(),
      {{"trial"}, {"seed", Kind::number}, {"state"}, {"last_accuracy", Kind::number}, {"time"}, {"folder"}, {"error"}});
  for (const Entry* entry : plan.entries()) {
    std::vector<Table::Cell>& cells = add_row(table, plan.rows()[entry->row]);
    cells.insert(cells.end(), {{plan.is_trial(*entry) ? entry->candidate->label : ""},
                               {std::to_string(entry->seed)},
                               {std::string(entry->outcome.state_name())},
                               mean_of({entry, 1}, "last_accuracy"),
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

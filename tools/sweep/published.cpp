#include "tools/sweep/published.h"

#include <charconv>
#include <cmath>

#include "data/readers/csv.h"
#include "data/readers/files.h"
#include "data/readers/text.h"
#include "methods/trainer/train_options.h"

namespace holdfast::sweep {
namespace {

struct Line {
  Settings keys, values;  // without the empty cells
};

bool holds_values(const std::string& column) {
  return std::any_of(kMetrics.begin(), kMetrics.end(),
                     [&](const std::string& metric) { return column == metric || column == metric + "_sd"; });
}

bool is_number(const std::string& text) {
  double value = NAN;
  return std::from_chars(text.data(), text.data() + text.size(), value).ptr == text.data() + text.size() &&
         std::isfinite(value);
}

bool is_option(const std::string& name) {
  return std::any_of(methods().begin(), methods().end(), [&](const MethodEntry& method) {
    return RunOptions({{"method", method.names[0]}}).learner.options.has(name);
  });
}

std::vector<Line> read_lines(const SweepFile& file) {
  const std::string text = read_limited_file(file.published);
  LineReader reader(text, file.published);
  const auto refuse = [&](const std::string& cause) {
    fail(ErrorKind::usage, "{}, line {}: {}", reader.name(), reader.number(), cause);
  };
  std::vector<std::string> columns;
  std::vector<Line> lines;
  CsvRecord record(',');
  for (std::string_view row; reader.next(row);) {
    if (trimmed(row).empty() || row.starts_with('#')) continue;
    record.read(row);
    const std::vector<std::string>& cells = record.fields();
    if (record.is_open() || record.is_malformed()) refuse("its quotes do not match");
    if (columns.empty()) {
      for (const std::string& column : columns = cells) {
        const auto is_it = [&](const Axis& axis) { return axis.name == column; };
        if (holds_values(column) || std::any_of(file.grid.begin(), file.grid.end(), is_it) || is_option(column))
          continue;
        refuse(fmt::format("the column '{}' is no metric, axis or option", column));
      }
      continue;
    }
    if (cells.size() != columns.size()) refuse(fmt::format("{} cells for {} columns", cells.size(), columns.size()));
    Line& line = lines.emplace_back();
    for (size_t i = 0; i < cells.size(); ++i) {
      if (cells[i].empty()) continue;
      if (holds_values(columns[i]) && !is_number(cells[i])) refuse(fmt::format("'{}' is not a number", cells[i]));
      (holds_values(columns[i]) ? line.values : line.keys)[columns[i]] = cells[i];
    }
  }
  return lines;
}

// A row's options, defaults included, and over them its labels.
Settings keys_of(const SweepFile& file, const Row& row) {
  Settings keys;
  const RunOptions run(row.candidates[0].settings);
  for (const Option& option : run.learner.options.options()) keys[option.name] = option.text();
  for (size_t axis = 0; axis < file.grid.size(); ++axis) keys[file.grid[axis].name] = row.labels[axis];
  return keys;
}

}  // namespace

std::vector<Settings> read_published(const SweepFile& file, std::span<const Row> rows) {
  if (file.published.empty()) return {};
  const std::vector<Line> lines = read_lines(file);
  std::vector<Settings> values;
  for (const Row& row : rows) {
    const Settings keys = keys_of(file, row);
    const auto line = std::find_if(lines.begin(), lines.end(), [&](const Line& some) {
      return std::includes(keys.begin(), keys.end(), some.keys.begin(), some.keys.end());
    });
    values.push_back(line == lines.end() ? Settings() : line->values);
  }
  return values;
}

}  // namespace holdfast::sweep

#include "tools/report/table.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "data/readers/csv.h"
#include "data/readers/text.h"
#include "kernels/backend/host/files.h"
#include "kernels/base/error.h"

namespace holdfast::report {

std::string read_log(const std::filesystem::path& file) {
  if (access(file.c_str(), R_OK) != 0) return {};
  std::string text = read_file(file);
  text.erase(text.rfind('\n') + 1);
  return text;
}

Table::Table(std::filesystem::path file, std::string_view text_column) : file_(std::move(file)) {
  const std::string log = read_log(file_);
  LineReader lines(log, file_);
  CsvRecord record(',');
  size_t text_index = 0;
  for (std::string_view line; lines.next(line);) {
    if (line.empty()) continue;
    record.read(line);
    if (record.is_open()) {
      fail(ErrorKind::data, "{}, line {}: its quotes do not match; restore the file, or move it away", lines.name(),
           lines.number());
    }
    const std::vector<std::string>& cells = record.fields();
    if (names_.empty()) {
      names_ = cells;
      columns_.resize(names_.size());
      text_index = std::find(names_.begin(), names_.end(), text_column) - names_.begin();
      continue;
    }
    for (size_t column = 0; column < names_.size(); ++column) {
      double& value = columns_[column].emplace_back(NAN);
      if (column >= cells.size() || cells[column].empty() || column == text_index) continue;
      const std::string_view cell = cells[column];
      if (std::from_chars(cell.begin(), cell.end(), value).ptr != cell.end()) {
        fail(ErrorKind::data, "{}, line {}: the {} is not a number; restore the file, or move it away", lines.name(),
             lines.number(), names_[column]);
      }
    }
  }
}

const std::vector<double>& Table::operator[](std::string_view name) const {
  static const std::vector<double> kNone;
  if (rows() == 0) return kNone;
  const auto found = std::find(names_.begin(), names_.end(), name);
  if (found == names_.end()) {
    fail(ErrorKind::data, "{} has no column '{}'; restore the file, or move it away", file_.string(), name);
  }
  return columns_[found - names_.begin()];
}

}  // namespace holdfast::report

#include "tools/report/table.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "kernels/backend/host/files.h"
#include "kernels/base/error.h"

namespace holdfast::report {
namespace {

std::string_view take_until(char separator, std::string_view& text) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

}  // namespace

std::string read_log(const std::filesystem::path& file) {
  if (access(file.c_str(), R_OK) != 0) return {};
  std::string text = read_file(file);
  text.erase(text.rfind('\n') + 1);
  if (constexpr std::string_view kMark = "\xEF\xBB\xBF"; text.starts_with(kMark)) text.erase(0, kMark.size());
  return text;
}

std::string_view take_line(std::string_view& text) {
  std::string_view line = take_until('\n', text);
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

Table::Table(std::filesystem::path file, std::string_view text_column) : file_(std::move(file)) {
  const std::string log = read_log(file_);
  std::string_view text = log;
  for (std::string_view header = take_line(text); !header.empty();) names_.emplace_back(take_until(',', header));
  columns_.resize(names_.size());
  for (size_t number = 2; !text.empty(); ++number) {
    std::string_view line = take_line(text);
    if (line.empty()) continue;
    for (size_t column = 0; column < names_.size(); ++column) {
      const std::string_view cell = take_until(',', line);
      double& value = columns_[column].emplace_back(NAN);
      if (cell.empty() || names_[column] == text_column) continue;
      if (std::from_chars(cell.begin(), cell.end(), value).ptr != cell.end()) {
        fail(ErrorKind::data, "{}, line {}: the {} is not a number; restore the file, or move it away", file_.string(),
             number, names_[column]);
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

// The numbers in one of a run's logs, by column.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace holdfast::report {

// The whole lines of a log that may still be growing. None if there is no such file, or if it is another user's.
std::string read_log(const std::filesystem::path& file);

class Table {
 public:
  // A missing file has no rows. An empty cell is NaN, and so is all of the column `text_column`.
  explicit Table(std::filesystem::path file, std::string_view text_column = {});

  size_t rows() const { return columns_.empty() ? 0 : columns_[0].size(); }
  const std::vector<std::string>& names() const { return names_; }
  const std::vector<double>& operator[](std::string_view name) const;

 private:
  std::filesystem::path file_;
  std::vector<std::string> names_;
  std::vector<std::vector<double>> columns_;
};

}  // namespace holdfast::report

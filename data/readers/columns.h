// What the columns of a manifest mean.
#pragma once

#include <array>

#include "data/readers/listed.h"

namespace holdfast {

using TableRow = std::vector<std::string>;

class Columns {
 public:
  // Knows them by their headings.
  explicit Columns(TableRow headings);

  const TableRow& headings() const { return headings_; }
  bool has_path() const { return has(kPath); }
  bool has_label() const { return has(kLabel) || !one_hot_.empty(); }
  bool has_label_heading() const { return has(kLabel) && !label_is_inferred_; }

  // Where no heading plainly means the label: a column for each class, a less usual heading, or the only other column.
  void infer_label(std::span<const TableRow> first_rows);

  // Throws if a heading that is used occurs twice. Says what was inferred, and what may have been missed.
  void report(const std::string& place, const ListName& list, Findings& findings) const;

  // Returns what is wrong with the row, if anything.
  std::string add_row(const TableRow& row, const ListName& list, int line, ListedImages& images) const;

 private:
  enum Column { kPath, kLabel, kDomain, kSplit, kColumns };
  static constexpr int kAbsent = -1;

  bool has(Column column) const { return positions_[column] != kAbsent; }
  int position_of(std::span<const std::string_view> names) const;
  std::vector<int> unused() const;

  TableRow headings_, keys_;
  std::array<int, kColumns> positions_{};
  std::vector<int> one_hot_;  // the columns of the classes, if a 1 marks each row's
  bool label_is_inferred_ = false;
};

}  // namespace holdfast

// A table of text and numbers, in four formats. Text stays text in each.
#pragma once

#include <string>
#include <vector>

namespace holdfast::sweep {

enum class Format { text, markdown, csv, latex };

struct Table {
  struct Column {
    enum class Kind { text, number, mean };  // in CSV, a mean's deviation has a column of its own

    std::string name;
    Kind kind = Kind::text;
  };
  struct Cell {
    std::string text, deviation;
  };

  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;

  // Those whose every cell is empty.
  void drop_empty_text_columns();
  std::string render(Format format) const;
};

}  // namespace holdfast::sweep

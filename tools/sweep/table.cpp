#include "tools/sweep/table.h"

#include <algorithm>
#include <map>

#include "kernels/base/format.h"
#include "tools/cli/console.h"
#include "tools/common/csv_cell.h"

namespace holdfast::sweep {
namespace {

using Kind = Table::Column::Kind;
using Words = std::vector<std::string>;

std::string markdown_text(const std::string& text) {
  constexpr std::string_view kSpecial = "\\`*_[]<>|&~$";
  std::string escaped;
  for (const char letter : text)
    escaped.append(kSpecial.find(letter) == std::string_view::npos ? 0 : 1, '\\') += letter;
  return escaped;
}

std::string latex_text(const std::string& text) {
  // A bracket or a star that begins a row would be read as an argument of the line break before it.
  static const std::map<char, std::string_view> kCommands{{'\\', "\\textbackslash{}"},
                                                          {'~', "\\textasciitilde{}"},
                                                          {'^', "\\textasciicircum{}"},
                                                          {'<', "\\textless{}"},
                                                          {'>', "\\textgreater{}"},
                                                          {'|', "\\textbar{}"},
                                                          {'[', "{[}"},
                                                          {'*', "{*}"}};
  constexpr std::string_view kSpecial = "&%$#_{}";
  std::string escaped;
  for (const char letter : text) {
    if (kSpecial.find(letter) != std::string_view::npos) escaped += '\\';
    escaped += kCommands.contains(letter) ? kCommands.at(letter) : std::string_view(&letter, 1);
  }
  return escaped;
}

std::string escaped(const std::string& text, Format format) {
  const std::string plain = cli::printable(text);
  return format == Format::markdown ? markdown_text(plain) : format == Format::latex ? latex_text(plain) : plain;
}

std::string written(const Table::Cell& cell, Kind kind, Format format) {
  if (kind == Kind::text) return escaped(cell.text, format);
  if (cell.text.empty()) return format == Format::latex ? "--" : "-";
  if (kind == Kind::interval) return cell.text + " to " + cell.second;
  if (format != Format::latex) return cell.text + (cell.second.empty() ? "" : " ± " + cell.second);
  return "$" + cell.text + (cell.second.empty() ? "" : " \\pm " + cell.second) + "$";
}

std::string as_csv(const Table& table) {
  Words words;
  for (const Table::Column& column : table.columns) {
    words.push_back(csv_cell(column.name + (column.kind == Kind::interval ? "_low" : "")));
    if (column.kind == Kind::interval) words.push_back(csv_cell(column.name + "_high"));
    if (column.kind == Kind::mean) words.push_back(csv_cell(column.name + "_sd"));
  }
  std::string csv = fmt::format("{}\n", fmt::join(words, ","));
  for (const std::vector<Table::Cell>& row : table.rows) {
    words.clear();
    for (size_t i = 0; i < row.size(); ++i) {
      words.push_back(table.columns[i].kind == Kind::text ? csv_cell(cli::printable(row[i].text)) : row[i].text);
      if (table.columns[i].kind == Kind::mean || table.columns[i].kind == Kind::interval)
        words.push_back(row[i].second);
    }
    csv += fmt::format("{}\n", fmt::join(words, ","));
  }
  return csv;
}

// The head and then the rows, with each column's cells of one width.
std::vector<Words> padded_lines(const Table& table, Format format) {
  std::vector<Words> lines(1 + table.rows.size());
  const auto width_of = [](const std::string& word) {
    return std::count_if(word.begin(), word.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
  };
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const Table::Column& column = table.columns[i];
    std::string name = column.heading.empty() ? column.name : column.heading;
    std::replace(name.begin(), name.end(), '_', ' ');
    lines[0].push_back(escaped(name, format));
    for (size_t row = 0; row < table.rows.size(); ++row) {
      lines[row + 1].push_back(written(table.rows[row][i], column.kind, format));
    }
    int64_t width = 0;
    for (const Words& line : lines) width = std::max(width, width_of(line[i]));
    for (Words& line : lines)
      line[i].insert(column.kind == Kind::text ? line[i].size() : 0, width - width_of(line[i]), ' ');
  }
  return lines;
}

}  // namespace

void Table::drop_empty_text_columns() {
  for (size_t i = columns.size(); i-- > 0;) {
    const auto has_text = [&](const std::vector<Cell>& row) { return !row[i].text.empty(); };
    if (columns[i].kind != Kind::text || std::any_of(rows.begin(), rows.end(), has_text)) continue;
    columns.erase(columns.begin() + i);
    for (std::vector<Cell>& row : rows) row.erase(row.begin() + i);
  }
}

std::string Table::render(Format format) const {
  if (format == Format::csv) return as_csv(*this);
  std::string markdown_rule = "|", latex_columns, out;
  for (const Column& column : columns) {
    markdown_rule += column.kind == Kind::text ? " --- |" : " ---: |";
    latex_columns += column.kind == Kind::text ? 'l' : 'r';
  }
  for (const Words& line : padded_lines(*this, format)) {
    const bool is_head = out.empty();
    if (format == Format::markdown) {
      out += fmt::format("| {} |\n{}", fmt::join(line, " | "), is_head ? markdown_rule + "\n" : "");
    } else if (format == Format::latex) {
      out += fmt::format("{} \\\\\n{}", fmt::join(line, " & "), is_head ? "\\midrule\n" : "");
    } else {
      const std::string joined = fmt::format("{}", fmt::join(line, "  "));
      out += joined.substr(0, joined.find_last_not_of(' ') + 1) + "\n";
    }
  }
  if (format != Format::latex) return out;
  return "\\begin{tabular}{" + latex_columns + "}\n\\toprule\n" + out + "\\bottomrule\n\\end{tabular}\n";
}

}  // namespace holdfast::sweep

#pragma once

#include <cstring>
#include <string>

namespace holdfast {

// A spreadsheet would run a cell that starts like a formula; after an apostrophe it is text.
inline std::string csv_cell(const std::string& text) {
  const size_t start = text.find_first_not_of(" \t\r\n");
  const bool is_formula = start != std::string::npos && std::strchr("=+-@", text[start]) != nullptr;
  std::string cell = is_formula ? "'" : "";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell.find_first_of(",;\"\t\r\n") == std::string::npos ? cell : '"' + cell + '"';
}

}  // namespace holdfast

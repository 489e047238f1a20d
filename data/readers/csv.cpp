#include "data/readers/csv.h"

#include "data/readers/text.h"

namespace holdfast {

void CsvRecord::read(std::string_view line) {
  if (!quoted_) {
    fields_.clear();
    malformed_ = false;
    bytes_ = 0;
  }
  bytes_ += line.size() + 1;
  for (;; line.remove_prefix(1)) {
    if (!quoted_) {
      const std::string_view whole = line, field = read_plain(line);
      quoted_ = field.starts_with('"');  // a quote further in is a letter, as in: pipe 2"
      fields_.emplace_back(quoted_ ? "" : field);
      if (quoted_) line = whole.substr(whole.find('"') + 1);
    }
    if (quoted_) read_quoted(line);
    if (line.empty()) return;
  }
}

void CsvRecord::read_quoted(std::string_view& line) {
  std::string& field = fields_.back();
  for (size_t quote = 0; (quote = line.find('"')) != std::string_view::npos;) {
    field += line.substr(0, quote);
    line.remove_prefix(quote + 1);
    if (!line.starts_with('"')) {
      field = std::string(trimmed(field));
      quoted_ = false;
      malformed_ |= !read_plain(line).empty();
      return;
    }
    field += '"';
    line.remove_prefix(1);
  }
  field.append(line).push_back('\n');
  line = {};
}

std::string_view CsvRecord::read_plain(std::string_view& line) const {
  const std::string_view field = line.substr(0, line.find(delimiter_));
  line.remove_prefix(field.size());
  return trimmed(field);
}

}  // namespace holdfast

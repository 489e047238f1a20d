// The fields of a CSV record (RFC 4180), with any delimiter and with blanks round them allowed.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace holdfast {

class CsvRecord {
 public:
  explicit CsvRecord(char delimiter) : delimiter_(delimiter) {}

  // Begins a new record, or goes on with the present one if a quoted field was left open.
  void read(std::string_view line);

  bool is_open() const { return quoted_; }
  bool is_malformed() const { return malformed_; }  // text follows a closing quote
  size_t bytes() const { return bytes_; }
  const std::vector<std::string>& fields() const { return fields_; }  // trimmed

 private:
  // Each takes its part off the front of `line`.
  void read_quoted(std::string_view& line);
  std::string_view read_plain(std::string_view& line) const;

  char delimiter_;
  bool quoted_ = false, malformed_ = false;
  size_t bytes_ = 0;
  std::vector<std::string> fields_;
};

}  // namespace holdfast

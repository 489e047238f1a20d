#include "data/readers/text.h"

#include <algorithm>

#include "data/limits.h"
#include "data/readers/names.h"
#include "kernels/base/error.h"

namespace holdfast {

LineReader::LineReader(std::string_view text, std::string name) : rest_(text), name_(std::move(name)) {}

bool LineReader::next(std::string_view& line) {
  if (rest_.empty()) return false;
  ++number_;
  const std::string_view window = rest_.substr(0, limits::kLineBytes + 1);
  line = {window.begin(), std::find_if(window.begin(), window.end(), [](char c) { return c == '\n' || c == '\r'; })};
  if (std::ssize(line) > limits::kLineBytes) {
    fail(ErrorKind::data, "{}: the line is over the limit of {} bytes", place(), limits::kLineBytes);
  }
  if (valid_utf8_length(line) < line.size()) {
    fail(ErrorKind::data, "{}: the text is not in UTF-8; save the file with that encoding", place());
  }
  rest_.remove_prefix(line.size());
  rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : rest_.empty() ? 0 : 1);
  // On any line, since files get joined.
  if (line.starts_with("\uFEFF")) line.remove_prefix(3);
  return true;
}

std::string LineReader::place() const { return fmt::format("{}:{}", name_, number_); }

std::string_view trimmed(std::string_view text) {
  const auto is_plain = [](char c) { return c > ' ' && c <= '~'; };
  if (text.empty() || (is_plain(text.front()) && is_plain(text.back()))) return text;  // as nearly every field is
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank : {" ", "\t", "\n", "\u00A0", "\u200B", "\u3000", "\x1A"}) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

}  // namespace holdfast

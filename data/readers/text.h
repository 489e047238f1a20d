// What the readers of lists and manifests share.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace holdfast {

// Hands out the lines of UTF-8 text, which may have a byte-order mark and any system's line ends.
class LineReader {
 public:
  // `name` is for messages.
  LineReader(std::string_view text, std::string name);

  // Refuses a line that is too long, or not UTF-8.
  bool next(std::string_view& line);
  int number() const { return number_; }  // of the line last handed out, from 1
  std::string place() const;              // "name:number"
  const std::string& name() const { return name_; }

 private:
  std::string_view rest_;
  std::string name_;
  int number_ = 0;
};

// Without blanks at either end, no-break spaces included.
std::string_view trimmed(std::string_view text);

}  // namespace holdfast

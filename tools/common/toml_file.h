// A TOML file as plain data, so that only one source file compiles the parser.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "kernels/base/error.h"

namespace holdfast {

struct TomlNode {
  enum class Kind { value, list, table };

  Kind kind = Kind::value;
  std::string key;              // in its table, with hyphens for underscores
  std::string place;            // "FILE, line N"
  std::string value;            // true and false are on and off
  std::vector<TomlNode> items;  // in the file's order

  // As a flag would take it, with commas between a list's items. Throws for a table.
  std::string text() const;
  // Throws, naming any that is near, unless the key is one of these. `what` they are: "option".
  void require_key_among(std::span<const std::string> known, std::string_view what) const;

  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    fail(ErrorKind::usage, "{}: {}", place, fmt::format(format, std::forward<Args>(args)...));
  }
};

// `path` is for messages.
TomlNode parse_toml(std::string_view text, const std::string& path);

}  // namespace holdfast

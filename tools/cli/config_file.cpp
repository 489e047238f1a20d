#include "tools/cli/config_file.h"

#include <toml++/toml.h>

#include <algorithm>

#include "kernels/common/error.h"
#include "kernels/common/files.h"

namespace holdfast::cli {
namespace {

std::string text_of(const toml::node& node, const std::string& path) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return fmt::format("{}", integer->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* truth = node.as_boolean()) return truth->get() ? "on" : "off";
  if (const auto* list = node.as_array()) {
    std::string joined;
    for (const toml::node& item : *list) joined += (joined.empty() ? "" : ",") + text_of(item, path);
    return joined;
  }
  fail(ErrorKind::usage, "{}, line {}: {}", path, node.source().begin.line,
       node.is_table() ? "options stand at the top level, under no [section]" : "put this value in quotes");
}

}  // namespace

Settings read_config_file(const std::string& path, std::span<const Flag> flags) try {
  std::vector<std::string> known;
  for (const Flag& flag : flags) known.push_back(flag.name);
  Settings settings;
  for (const auto& [key, node] : toml::parse(read_file(path))) {
    std::string name(key.str());
    std::replace(name.begin(), name.end(), '_', '-');
    if (!settings.emplace(name, text_of(node, path)).second) {
      fail(ErrorKind::usage, "{}, line {}: {} is set twice", path, node.source().begin.line, name);
    }
    if (std::find(known.begin(), known.end(), name) == known.end()) {
      fail(ErrorKind::usage, "{}, line {}: there is no option {}; the nearest is {}", path, node.source().begin.line,
           name, nearest_name(name, known));
    }
  }
  return settings;
} catch (const toml::parse_error& error) {
  fail(ErrorKind::usage, "{}, line {}: {}", path, error.source().begin.line, error.description());
}

}  // namespace holdfast::cli

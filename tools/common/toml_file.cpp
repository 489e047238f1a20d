#include "tools/common/toml_file.h"

#include <toml++/toml.h>

#include <algorithm>
#include <set>

#include "engine/core/options.h"

namespace holdfast {
namespace {

std::string place_of(const toml::source_region& source, const std::string& path) {
  return fmt::format("{}, line {}", path, source.begin.line);
}

TomlNode convert(const toml::node& from, const std::string& path);

std::vector<TomlNode> entries_of(const toml::table& table, const std::string& path) {
  std::map<toml::source_position, TomlNode> in_order;
  std::set<std::string> keys;
  for (const auto& [key, value] : table) {
    TomlNode& entry = in_order[key.source().begin] = convert(value, path);
    entry.key = key.str();
    std::replace(entry.key.begin(), entry.key.end(), '_', '-');
    if (!keys.insert(entry.key).second) entry.refuse("{} is set twice", entry.key);
  }
  std::vector<TomlNode> entries;
  entries.reserve(in_order.size());
  for (auto& [position, entry] : in_order) entries.push_back(std::move(entry));
  return entries;
}

TomlNode convert(const toml::node& from, const std::string& path) {
  TomlNode node{.place = place_of(from.source(), path)};
  if (const auto* text = from.as_string()) {
    node.value = text->get();
    if (node.value.find('\0') != std::string::npos) node.refuse("a value cannot hold a zero byte");
  } else if (const auto* integer = from.as_integer()) {
    node.value = fmt::format("{}", integer->get());
  } else if (const auto* number = from.as_floating_point()) {
    node.value = fmt::format("{}", number->get());
  } else if (const auto* truth = from.as_boolean()) {
    node.value = truth->get() ? "on" : "off";
  } else if (const auto* list = from.as_array()) {
    node.kind = TomlNode::Kind::list;
    for (const toml::node& item : *list) node.items.push_back(convert(item, path));
  } else if (const auto* table = from.as_table()) {
    node.kind = TomlNode::Kind::table;
    node.items = entries_of(*table, path);
  } else {
    node.refuse("put this value in quotes");
  }
  return node;
}

}  // namespace

std::string TomlNode::text() const {
  if (kind == Kind::table) refuse("a value belongs here, not a [section] or a table");
  std::string joined = value;
  for (const TomlNode& item : items) joined += (joined.empty() ? "" : ",") + item.text();
  return joined;
}

void TomlNode::require_key_among(std::span<const std::string> known, std::string_view what) const {
  if (std::find(known.begin(), known.end(), key) != known.end()) return;
  refuse("there is no {} {}{}", what, key, hint_at_nearest(key, known));
}

TomlNode parse_toml(std::string_view text, const std::string& path) try {
  return convert(toml::parse(text), path);
} catch (const toml::parse_error& error) {
  fail(ErrorKind::usage, "{}: {}", place_of(error.source(), path), error.description());
}

}  // namespace holdfast

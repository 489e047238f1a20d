#include "tools/cli/config_file.h"

#include "kernels/backend/host/files.h"
#include "tools/common/toml_file.h"

namespace holdfast::cli {

Settings read_config_file(const std::string& path, std::span<const Flag> flags) {
  std::vector<std::string> known;
  for (const Flag& flag : flags) known.push_back(flag.name);
  Settings settings;
  for (const TomlNode& node : parse_toml(read_file(path), path).items) {
    if (node.kind == TomlNode::Kind::table) node.refuse("options stand at the top level, under no [section]");
    node.require_key_among(known, "option");
    settings[node.key] = node.text();
  }
  return settings;
}

}  // namespace holdfast::cli

#pragma once

#include "tools/cli/command.h"

namespace holdfast::cli {

// A TOML file of `option = value` lines, as settings. Underscores in names stand for hyphens, lists for commas, and
// true and false for on and off. Relative paths are relative to the working folder, as on the command line.
Settings read_config_file(const std::string& path, std::span<const Flag> flags);

}  // namespace holdfast::cli

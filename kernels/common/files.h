// Whole-file reading and writing, with errors that name the file.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace holdfast {

std::string read_file(const std::filesystem::path& path);

// Writes beside `path`, syncs and renames, so that a crash or a full disk leaves the previous file whole.
void replace_file(const std::filesystem::path& path, const std::vector<std::string_view>& pieces);

// Where holdfast keeps what it can make again: $HOLDFAST_CACHE, $XDG_CACHE_HOME/holdfast or ~/.cache/holdfast.
// Empty if none of those variables is set.
std::filesystem::path cache_folder();

}  // namespace holdfast

// Where `holdfast get` leaves what it fetches.
#pragma once

#include <filesystem>
#include <string_view>

namespace holdfast {

// Under cache_folder(): a safetensors file for weights, and a folder for a data set. It need not exist.
std::filesystem::path download_path(std::string_view name);

}  // namespace holdfast

// Where `holdfast get` leaves what it fetches.
#pragma once

#include <filesystem>
#include <string_view>

namespace holdfast {

// Under cache_folder(): a folder for a data set, and a safetensors file for weights. They need not exist.
std::filesystem::path download_path(std::string_view name);
std::filesystem::path weights_path(std::string_view name);

}  // namespace holdfast

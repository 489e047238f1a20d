// Where `holdfast get` leaves what it fetches.
#pragma once

#include <filesystem>
#include <string_view>

namespace holdfast {

// Under cache_folder(): the safetensors file for "resnet18", and a folder for a data set. It need not exist.
std::filesystem::path download_path(std::string_view name);

}  // namespace holdfast

#pragma once

#include <filesystem>
#include <fstream>
#include <string>

namespace holdfast {

// How a command knows a file that it wrote earlier, and so may replace.
inline bool file_starts_with(const std::filesystem::path& file, std::string_view signature) {
  std::string start(signature.size(), '\0');
  return std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start)) && start == signature;
}

}  // namespace holdfast

// The reference runs of tests/golden/, with their images and initial weights, as the program holds them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace holdfast::selftest {

std::vector<std::string> reference_run_names();
void write_golden_files(const std::filesystem::path& folder);

}  // namespace holdfast::selftest

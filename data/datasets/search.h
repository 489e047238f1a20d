// Finding a benchmark's files, however its archives were unpacked.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace holdfast {

// The first of `names` that is in `folder`.
std::optional<std::filesystem::path> find_entry(const std::filesystem::path& folder,
                                                const std::vector<std::string>& names);

// The nearest folder that holds one of `names`: `top`, or one up to two levels below it.
std::optional<std::filesystem::path> find_folder(const std::filesystem::path& top,
                                                 const std::vector<std::string>& names);

// Equal for the usual spellings of a benchmark's domain: "MNIST-M" and "mnist_m", "SynthDigits" and "syn".
std::string domain_key(std::string_view name);

// The one of `names` with the same key as `name`.
std::optional<std::string> find_domain(const std::vector<std::string>& names, std::string_view name);

}  // namespace holdfast

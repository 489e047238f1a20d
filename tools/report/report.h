// `holdfast report`: runs as one HTML page that needs no network.
#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace holdfast::report {

// Each of `places` is a run folder, or has some below it. Throws, and leaves it, if `out` is a file of another kind.
// Returns whether the runs have test images to show.
bool write_report(std::span<const std::string> places, const std::filesystem::path& out, bool with_images);

}  // namespace holdfast::report

// Fetching, checking and unpacking a download. A file gets its final name only once it is whole and checked.
#pragma once

#include "tools/get/request.h"

namespace holdfast::get {

// Leaves the download at `target`. What an earlier call began is resumed, and what it finished stays, except that
// weights with another checksum are replaced.
void fetch(const Download& download, const std::filesystem::path& target, const Notice& tell);

}  // namespace holdfast::get

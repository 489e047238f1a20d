// Fetching, checking and unpacking a download. A file gets its final name only once it is whole and checked.
#pragma once

#include <filesystem>
#include <functional>

#include "tools/get/catalog.h"

namespace holdfast::get {

// Leaves the download at `target`. What is already there stays, and what an earlier call began is resumed.
void fetch(const Download& download, const std::filesystem::path& target,
           const std::function<void(const std::string&)>& tell);

}  // namespace holdfast::get

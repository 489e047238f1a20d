// One file over HTTP, through the system's curl.
#pragma once

#include <filesystem>
#include <functional>

#include "tools/get/catalog.h"

namespace holdfast::get {

using Notice = std::function<void(const std::string&)>;

// Continues `file` from the item's URL to its end, and waits for a server that is busy. Throws if it cannot.
void request(const Item& item, const std::filesystem::path& file, const Notice& tell);

}  // namespace holdfast::get

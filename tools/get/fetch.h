// Fetching, checking and unpacking a download. A file gets its final name only once it is whole and checked.
#pragma once

#include "tools/get/request.h"

namespace holdfast::get {

// Leaves the download at its path(). What an earlier call began is resumed, and what it finished stays, except that
// weights with another checksum are replaced.
void fetch(const Download& download, const Notice& tell);

// As a FetchWeights, for --init pretrained.
inline auto weights_fetcher(const Notice& tell) {
  return [tell](const std::string& backbone) { fetch(find_download(backbone), tell); };
}

}  // namespace holdfast::get

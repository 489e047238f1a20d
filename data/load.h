// From what the user names with --data to a Dataset.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "data/dataset.h"

namespace holdfast {

struct DataRequest {
  std::string source;                   // a path, or "demo"
  std::vector<std::string> domains;     // which, in which order; empty for all, sorted naturally
  std::optional<ImageSize> image_size;  // if not given, the pictures' common size, shrunk to `largest_side`
  int largest_side = 64;
  uint64_t seed = 0;
  int threads = 1;
};

struct LoadObserver {
  std::function<void(const std::string&)> notice = [](const std::string&) {};
  // Never called from two threads at once.
  std::function<void(int64_t done, int64_t total)> progress = [](int64_t, int64_t) {};
};

// Every domain of the result has at least one training and one test picture.
Dataset load_dataset(const DataRequest& request, const LoadObserver& observer = {});

// One picture as the network gets it, before normalisation: size.bytes() of RGB, written to `pixels`.
void load_picture(const std::filesystem::path& file, ImageSize size, std::byte* pixels);

}  // namespace holdfast

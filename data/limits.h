// How much input is accepted: far above real use, and checked before memory is taken. docs/data.md states the same.
#pragma once

#include <cstdint>

namespace holdfast::limits {

constexpr int64_t kImagePixels = 250'000'000;
constexpr int64_t kImageSide = 100'000;
constexpr int64_t kFileBytes = 1'000'000'000;   // of an image, list or manifest
constexpr int64_t kArrayBytes = 4'000'000'000;  // of an idx or .mat file, unpacked
constexpr int64_t kFiles = 20'000'000;          // or rows of lists, manifests and arrays
constexpr int64_t kFolders = 1'000'000;
constexpr int kFolderDepth = 32;
constexpr int64_t kLineBytes = 65'536;  // also of a .npy header
constexpr int kClasses = 100'000;
constexpr int kDomains = 10'000;

}  // namespace holdfast::limits

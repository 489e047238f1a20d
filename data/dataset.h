// A sequence of image domains, decoded and held on the host as bytes.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/base/portable.h"

namespace holdfast {

struct ImageSize {
  int width = 0, height = 0;

  int64_t bytes() const { return int64_t{3} * width * height; }
  // In proportion, so that no side is longer than this. But a thin image keeps enough pixels across to show something.
  ImageSize shrunk_to(int largest_side) const {
    constexpr int kFewestPixels = 8;
    const double scale = std::min(1.0, static_cast<double>(largest_side) / std::max(width, height));
    const auto shrink = [&](int length) {
      return std::max(std::min({length, largest_side, kFewestPixels}), static_cast<int>(std::lround(length * scale)));
    };
    return {shrink(width), shrink(height)};
  }
  bool operator==(const ImageSize&) const = default;
};

// How many bits of a 16-bit file's samples are in use; see codecs/bit_depth.h.
constexpr int kLeastBitDepth = 8, kFullBitDepth = 16;

// Digests, by either of which an image is known again. Both are 0 for one that could not be read.
struct ImageId {
  uint64_t file = 0;    // of its bytes, or of its row of an array
  uint64_t pixels = 0;  // at the Dataset's size
};

struct Domain {
  std::string name;
  std::vector<int32_t> train, test;  // rows of the Dataset
  bool is_held_back = false;         // the files did not set its test images apart
  std::vector<int32_t> set_aside;    // those held back, where `test` holds validation images instead
  bool has_copies = false;           // of its own images, or of an earlier domain's

  // Both are empty unless it is a task of class-incremental learning; see scenario/tasks.h.
  Range classes;
  std::vector<std::string> drawn_from;  // the domains of its images
};

inline std::vector<int32_t> rows_of(const Domain& domain) {
  std::vector<int32_t> rows = domain.train;
  rows.insert(rows.end(), domain.test.begin(), domain.test.end());
  return rows;
}

struct Dataset {
  ImageSize size;
  std::vector<std::string> classes;
  std::vector<Domain> domains;              // in the order they are learnt
  std::vector<int32_t> labels;              // per row: an index into `classes`
  std::shared_ptr<const std::byte> pixels;  // [rows, height, width, 3]: 8-bit RGB
  std::vector<ImageId> ids;                 // per row
  std::optional<int> bit_depth;             // of 16-bit files; nothing while none has been met

  int64_t rows() const { return static_cast<int64_t>(labels.size()); }
  const std::byte* image(int64_t row) const { return pixels.get() + row * size.bytes(); }
};

}  // namespace holdfast

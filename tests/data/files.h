// Data sets made on the spot.
#pragma once

#include <zlib.h>

#include <fstream>
#include <string>
#include <vector>

#include "data/loader/inspect.h"
#include "kernels/base/format.h"
#include "kernels/base/random.h"
#include "tests/support/scratch.h"

namespace holdfast::testing {

inline void write_file(const std::filesystem::path& file, std::string_view bytes) {
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << bytes;
}

// A PPM whose red and green spell `mark`.
inline std::string marked_image(int mark, ImageSize size = {2, 2}) {
  std::string bytes = fmt::format("P6 {} {} 255\n", size.width, size.height);
  for (int i = 0; i < size.width * size.height; ++i)
    bytes += {static_cast<char>(mark), static_cast<char>(mark >> 8), 0};
  return bytes;
}

inline int mark_of(const Dataset& dataset, int64_t row) {
  return std::to_integer<int>(dataset.image(row)[0]) | std::to_integer<int>(dataset.image(row)[1]) << 8;
}

inline std::string npy_file(std::string_view type, std::string_view shape, std::string_view data,
                            std::string_view fortran = "False") {
  const std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}), }}\n", type, fortran, shape);
  return fmt::format("\x93NUMPY\x01{0}{1}{0}{2}{3}", '\0', static_cast<char>(header.size()), header, data);
}

inline std::string big_endian(uint32_t number) {
  std::string bytes;
  for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(number >> shift);
  return bytes;
}

inline std::string zlib_stream(std::string_view bytes) {
  uLongf size = compressBound(bytes.size());
  std::string stream(size, '\0');
  compress(reinterpret_cast<Bytef*>(stream.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  return stream.substr(0, size);
}

// Bytes that repeat enough for a flipped bit of their zlib stream to unpack to others. They lie far apart, since
// Adler-32 misses some changes among small values.
inline std::string speckles(size_t count) {
  Random random(0, "speckles");
  std::string bytes(count, '\0');
  for (char& byte : bytes) byte = "\x00\x25\x8B\xD3"[random.below(4)];
  return bytes;
}

inline std::string with_flipped_bit(std::string bytes, size_t bit) {
  bytes[bit / 8] ^= static_cast<char>(1 << bit % 8);
  return bytes;
}

inline std::string idx_file(const std::vector<uint32_t>& shape, std::string_view data) {
  std::string bytes{0, 0, 8, static_cast<char>(shape.size())};
  for (const uint32_t length : shape) bytes += big_endian(length);
  return bytes.append(data);
}

// A scratch data set, the request that loads it, and what the user is told.
struct Fixture {
  ScratchFolder scratch;
  std::filesystem::path root = scratch / "set";
  DataRequest request{.source = root, .threads = 2, .cache = false};
  std::string told;
  int marks = 0;

  // Writes 0.ppm, 1.ppm, ... into each folder, with marks that count on.
  void add(const std::vector<std::string>& folders, int count = 1, ImageSize size = {2, 2}) {
    for (const std::string& folder : folders) {
      for (int i = 0; i < count; ++i) write_file(root / folder / fmt::format("{}.ppm", i), marked_image(marks++, size));
    }
  }

  LoadObserver observer() {
    told.clear();
    return {.notice = [this](const std::string& notice) { told += notice + '\n'; }};
  }
  Dataset load() { return load_dataset(request, observer()); }
  Inspection inspect() { return inspect_dataset(request, observer()); }

  // "day: cat dog / cat; night: ...": the classes of the training images, then of the test images.
  std::string summary() {
    const Dataset dataset = load();
    std::string text;
    for (const Domain& domain : dataset.domains) {
      text += (text.empty() ? "" : "; ") + domain.name + ":";
      for (const int32_t row : domain.train) text += " " + dataset.classes[dataset.labels[row]];
      text += " /";
      for (const int32_t row : domain.test) text += " " + dataset.classes[dataset.labels[row]];
    }
    return text;
  }
};

using Names = std::vector<std::string>;

}  // namespace holdfast::testing

#define CHECK_MENTIONS(text, part) CHECK_MESSAGE((text).find(part) != std::string::npos, (text))

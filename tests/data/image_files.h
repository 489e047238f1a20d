// Image files made on the spot.
#pragma once

#include <algorithm>
#include <map>

#include "data/codecs/image.h"
#include "tests/data/files.h"

namespace holdfast::testing {

inline bool is_readable(const std::string& format) { return std::ranges::count(readable_formats(), format) > 0; }

inline std::vector<int> reds_of(std::string_view bytes, int bit_depth = kFullBitDepth) {
  const Image image = decode_image(bytes, bit_depth);
  std::vector<int> reds(image.area());
  for (size_t i = 0; i < reds.size(); ++i) reds[i] = image.pixels.get()[4 * i];
  return reds;
}

inline std::string chunk(std::string_view name, std::string_view data) {
  const std::string body = std::string(name).append(data);
  return big_endian(data.size()) + body +
         big_endian(crc32(0, reinterpret_cast<const Bytef*>(body.data()), body.size()));
}

// In gray.
inline std::string png_file(const std::string& chunks, ImageSize size = {16, 16}, char bits = 8) {
  return "\x89PNG\r\n\x1A\n" + chunk("IHDR", big_endian(size.width) + big_endian(size.height) + bits + big_endian(0)) +
         chunks + chunk("IEND", "");
}

inline std::string png_rows() {
  std::string rows = speckles(17 * 16);
  for (size_t filter = 0; filter < rows.size(); filter += 17) rows[filter] = 0;
  return rows;
}

// One strip, of 16x16 in gray unless `tags` say otherwise.
inline std::string tiff_file(uint16_t compression, const std::string& strip, std::map<uint16_t, uint32_t> tags = {}) {
  tags.insert({{256, 16}, {257, 16}, {258, 8}, {259, compression}, {262, 1}, {273, 0}, {279, strip.size()}});
  tags[273] = 8 + 2 + 12 * tags.size() + 4;
  std::string file = big_endian(0x4D4D'002A) + big_endian(8) + big_endian(tags.size()).substr(2);
  for (const auto& [tag, value] : tags) file += big_endian(tag << 16 | 4) + big_endian(1) + big_endian(value);
  return file + big_endian(0) + strip;
}

}  // namespace holdfast::testing

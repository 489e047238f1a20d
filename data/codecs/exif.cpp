// Finds the EXIF block in its container; libexif reads it.
#include <libexif/exif-data.h>

#include <string>

#include "data/codecs/codecs.h"

namespace holdfast {
namespace {

constexpr std::string_view kExifMark("Exif\0\0", 6);

size_t number(std::string_view bytes, ExifByteOrder order) {
  const auto* start = reinterpret_cast<const unsigned char*>(bytes.data());
  return bytes.size() == 2 ? exif_get_short(start, order) : exif_get_long(start, order);
}

// Segments up to the first scan: 0xFF, a marker, and a length that counts itself.
std::string_view block_in_jpeg(std::string_view bytes) {
  for (size_t at = 2; at + 4 <= bytes.size() && bytes[at] == '\xFF' && bytes[at + 1] != '\xDA';) {
    if (bytes[at + 1] == '\xFF') {  // padding
      ++at;
      continue;
    }
    const size_t length = number(bytes.substr(at + 2, 2), EXIF_BYTE_ORDER_MOTOROLA);
    const std::string_view segment = bytes.substr(at + 4, length - 2);
    if (bytes[at + 1] == '\xE1' && segment.starts_with(kExifMark)) return segment;
    at += 2 + length;
  }
  return {};
}

// Chunks: name, length, data padded to an even length.
std::string_view block_in_webp(std::string_view bytes) {
  for (size_t at = 12; at + 8 <= bytes.size();) {
    const size_t length = number(bytes.substr(at + 4, 4), EXIF_BYTE_ORDER_INTEL);
    if (bytes.substr(at, 4) == "EXIF") return bytes.substr(at + 8, length);
    at += 8 + length + length % 2;
  }
  return {};
}

}  // namespace

int exif_orientation(std::string_view bytes) {
  std::string_view found;
  if (bytes.starts_with('\xFF')) found = block_in_jpeg(bytes);
  if (bytes.starts_with('\x89')) found = png_chunk(bytes, "eXIf");
  if (bytes.starts_with("RIFF")) found = block_in_webp(bytes);
  if (found.empty()) return 1;

  std::string block(found.starts_with(kExifMark) ? "" : kExifMark);
  block += found;
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(block.data()), block.size()), exif_data_unref);
  // Directory 0 describes the main image; the thumbnail has an orientation of its own.
  const ExifEntry* entry = data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || (entry->size != 2 && entry->size != 4)) return 1;
  const size_t width = entry->format == EXIF_FORMAT_SHORT ? 2 : entry->size;
  const size_t code = number({reinterpret_cast<const char*>(entry->data), width}, exif_data_get_byte_order(data.get()));
  return code >= 1 && code <= 8 ? static_cast<int>(code) : 1;
}

}  // namespace holdfast

// How to turn an image upright, by its metadata.
#include <libexif/exif-data.h>

#include <charconv>
#include <string>

#include "data/codecs/codecs.h"

namespace holdfast {
namespace {

uint32_t exif_orientation(std::string_view exif) {
  if (exif.empty()) return 0;
  std::string block(exif.starts_with(kExifMark) ? "" : kExifMark);
  block += exif;
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(block.data()), block.size()), exif_data_unref);
  // Directory 0 describes the main image; the thumbnail has an orientation of its own.
  const ExifEntry* entry = data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || (entry->size != 2 && entry->size != 4)) return 0;
  const ExifByteOrder order = exif_data_get_byte_order(data.get());
  return entry->format == EXIF_FORMAT_SHORT || entry->size == 2 ? exif_get_short(entry->data, order)
                                                                : exif_get_long(entry->data, order);
}

// As an attribute, tiff:Orientation="6", or as an element, <tiff:Orientation>6</tiff:Orientation>.
uint32_t xmp_orientation(std::string_view xmp) {
  constexpr std::string_view kProperty = "tiff:Orientation";
  const size_t property = xmp.find(kProperty);
  if (property == std::string_view::npos) return 0;
  const size_t value = std::min(xmp.find_first_not_of("=\"'> \t\r\n", property + kProperty.size()), xmp.size());
  uint32_t code = 0;
  std::from_chars(xmp.data() + value, xmp.data() + xmp.size(), code);
  return code;
}

}  // namespace

int orientation_in(std::string_view exif, std::string_view xmp) {
  for (const uint32_t code : {exif_orientation(exif), xmp_orientation(xmp)}) {
    if (code >= 1 && code <= 8) return static_cast<int>(code);
  }
  return 1;
}

}  // namespace holdfast

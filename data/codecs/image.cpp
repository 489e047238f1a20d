#include "data/codecs/image.h"

#include "data/codecs/codecs.h"
#include "data/readers/files.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

using namespace std::string_view_literals;

#ifdef HOLDFAST_LIBJPEG
constexpr const Codec* kJpeg = &kJpegCodec;
constexpr std::string_view kJpegLibrary = HOLDFAST_LIBJPEG;
#else
constexpr const Codec* kJpeg = nullptr;
constexpr std::string_view kJpegLibrary;
#endif
#ifdef HOLDFAST_WEBP
constexpr const Codec* kWebp = &kWebpCodec;
#else
constexpr const Codec* kWebp = nullptr;
#endif
#ifdef HOLDFAST_TIFF
constexpr const Codec* kTiff = &kTiffCodec;
#else
constexpr const Codec* kTiff = nullptr;
#endif

struct Format {
  std::string_view name;
  size_t offset;
  std::string_view signature;
  const Codec* codec;  // null for a format that can only be named
};

constexpr Format kFormats[] = {
    {"JPEG", 0, "\xFF\xD8\xFF", kJpeg},
    {"PNG", 0, "\x89PNG", &kPngCodec},
    {"BMP", 0, "BM", &kStbCodec},
    {"GIF", 0, "GIF8", &kStbCodec},
    {"PBM", 0, "P1", &kPnmCodec},
    {"PBM", 0, "P4", &kPnmCodec},
    {"PGM", 0, "P2", &kPnmCodec},
    {"PGM", 0, "P5", &kPnmCodec},
    {"PPM", 0, "P3", &kPnmCodec},
    {"PPM", 0, "P6", &kPnmCodec},
    {"WebP", 8, "WEBP", kWebp},
    {"TIFF", 0, "II*\0"sv, kTiff},
    {"TIFF", 0, "MM\0*"sv, kTiff},
    {"TIFF", 0, "II+\0"sv, kTiff},
    {"TIFF", 0, "MM\0+"sv, kTiff},
    {"AVIF", 4, "ftypavi", nullptr},
    {"HEIC", 4, "ftyphe", nullptr},
    {"HEIF", 4, "ftypmif1", nullptr},
    {"JPEG 2000", 4, "jP  ", nullptr},
    {"JPEG XL", 4, "JXL ", nullptr},
    {"JPEG XL", 0, "\xFF\x0A", nullptr},
    {"DICOM", 128, "DICM", nullptr},
    {"Git LFS pointer", 0, "version https://git-lfs", nullptr},
};

// Calls `action` with the codec for `bytes`, and puts the format's name into its errors.
template <class Action>
auto with_codec(std::string_view bytes, Action action) {
  if (bytes.empty()) fail(ErrorKind::data, "the file is empty");
  for (const Format& format : kFormats) {
    if (bytes.size() < format.offset || !bytes.substr(format.offset).starts_with(format.signature)) continue;
    if (format.codec == nullptr) {
      fail(ErrorKind::data, "this build cannot read {} files; supply the image as PNG{}", format.name,
           kJpegLibrary.empty() ? "" : " or JPEG");
    }
    try {
      return action(*format.codec);
    } catch (const Error& error) {
      fail(error.kind(), "unreadable {}: {}", format.name, error.what());
    }
  }
  fail(ErrorKind::data, "not an image in any known format");
}

void composite_on_white(Image& image) {
  uint8_t* pixel = image.pixels.get();
  for (int64_t left = image.area(); left > 0; --left, pixel += 4) {
    const int alpha = pixel[3];
    for (int c = 0; c < 3; ++c) pixel[c] = scale_sample(pixel[c] * alpha + 255 * (255 - alpha), 255 * 255);
  }
  image.has_alpha = false;
}

}  // namespace

std::vector<std::string> readable_formats() {
  std::vector<std::string> names;
  for (const Format& format : kFormats) {
    if (format.codec != nullptr && (names.empty() || names.back() != format.name)) names.emplace_back(format.name);
  }
  return names;
}

std::string_view jpeg_library() { return kJpegLibrary; }

Image decode_image(std::string_view bytes) {
  return with_codec(bytes, [&](const Codec& codec) {
    const ImageHeader header = codec.read_header(bytes);
    Image image = codec.decode(bytes, header.size);
    image.orientation = header.orientation;
    if (image.has_alpha) composite_on_white(image);
    return image;
  });
}

Image read_image(const std::filesystem::path& file) {
  const std::string bytes = read_limited_file(file);
  return naming(file, [&] { return decode_image(bytes); });
}

ImageSize measure_image(const std::filesystem::path& file) {
  const MappedFile mapped(file);
  const ImageHeader header = naming(file, [&] {
    return with_codec(mapped.bytes(), [&](const Codec& codec) { return codec.read_header(mapped.bytes()); });
  });
  return oriented(header.size, header.orientation);
}

}  // namespace holdfast

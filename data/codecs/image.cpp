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
#ifdef HOLDFAST_GIF
constexpr const Codec* kGif = &kGifCodec;
#else
constexpr const Codec* kGif = nullptr;
#endif
#ifdef HOLDFAST_LIBHEIF
constexpr const Codec* kHeif = &kHeifCodec;
#else
constexpr const Codec* kHeif = nullptr;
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
    {"JPEG", 0, "\xFF\xD8\xFF", kJpeg}, {"PNG", 0, "\x89PNG", &kPngCodec},
    {"BMP", 0, "BM", &kBmpCodec},       {"GIF", 0, "GIF8", kGif},
    {"PBM", 0, "P1", &kPnmCodec},       {"PBM", 0, "P4", &kPnmCodec},
    {"PGM", 0, "P2", &kPnmCodec},       {"PGM", 0, "P5", &kPnmCodec},
    {"PPM", 0, "P3", &kPnmCodec},       {"PPM", 0, "P6", &kPnmCodec},
    {"WebP", 8, "WEBP", kWebp},         {"TIFF", 0, "II*\0"sv, kTiff},
    {"TIFF", 0, "MM\0*"sv, kTiff},      {"TIFF", 0, "II+\0"sv, kTiff},
    {"TIFF", 0, "MM\0+"sv, kTiff},      {"AVIF", 4, "ftypavi", kHeif},
    {"HEIC", 4, "ftyphe", kHeif},       {"HEIF", 4, "ftypmif", kHeif},
    {"HEIF", 4, "ftypmsf", kHeif},      {"JPEG 2000", 4, "jP  ", nullptr},
    {"JPEG XL", 4, "JXL ", nullptr},    {"JPEG XL", 0, "\xFF\x0A", nullptr},
    {"DICOM", 128, "DICM", nullptr},    {"Git LFS pointer", 0, "version https://git-lfs", nullptr},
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
  const bool is_premultiplied = image.is_premultiplied;
  uint8_t* pixel = image.pixels.get();
  for (int64_t left = image.area(); left > 0; --left, pixel += 4) {
    const int alpha = pixel[3], weight = is_premultiplied ? 255 : alpha;
    for (int c = 0; c < 3; ++c) pixel[c] = std::min((pixel[c] * weight + 127) / 255 + 255 - alpha, 255);
  }
  image.has_alpha = false;
}

}  // namespace

void fail_damaged() { fail(ErrorKind::data, "the file is cut short or damaged"); }

void refuse_stub(ImageSize size, std::string_view bytes) {
  constexpr int64_t kMostPixelsPerByte = 10'000;  // the densest coding, a blank 1-bit PNG, has 8,256
  if (int64_t{size.width} * size.height > kMostPixelsPerByte * std::ssize(bytes)) fail_damaged();
}

std::vector<std::string> readable_formats() {
  std::vector<std::string> names;
  for (const Format& format : kFormats) {
    if (format.codec != nullptr && (names.empty() || names.back() != format.name)) names.emplace_back(format.name);
  }
  return names;
}

std::string_view jpeg_library() { return kJpegLibrary; }

Image decode_image(std::string_view bytes, int bit_depth) {
  return with_codec(bytes, [&](const Codec& codec) {
    const ImageHeader header = codec.read_header(bytes);
    Image image = codec.decode(bytes, header, bit_depth);
    image.orientation = header.orientation;
    if (image.has_alpha) composite_on_white(image);
    return image;
  });
}

ImageFile::ImageFile(std::filesystem::path path) : path_(std::move(path)), bytes_(read_limited_file(path_)) {}

Image ImageFile::decode(int bit_depth) const {
  return naming(path_, [&] { return decode_image(bytes_, bit_depth); });
}

ImageHeader read_image_header(const std::filesystem::path& file) {
  const MappedFile mapped(file);
  return naming(file, [&] {
    return with_codec(mapped.bytes(), [&](const Codec& codec) { return codec.read_header(mapped.bytes()); });
  });
}

}  // namespace holdfast

// PNG, BMP and GIF through stb_image. Its JPEG reader is left out, since a damaged file can crash it.
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_PNG
#define STBI_ONLY_BMP
#define STBI_ONLY_GIF
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_FAILURE_USERMSG
#define STBI_ASSERT(condition) static_cast<void>(0)  // a damaged file must not abort the program
#include <stb_image.h>

#include <algorithm>

#include "data/codecs/codecs.h"
#include "data/limits.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

// stb_image pads a truncated file with zeros. Feeding it through callbacks shows when it asks for more than there is.
struct Feed {
  std::string_view rest;
  bool ran_out = false;

  static int read(void* user, char* target, int count) {
    Feed& feed = *static_cast<Feed*>(user);
    const size_t copied = feed.rest.copy(target, count);
    feed.rest.remove_prefix(copied);
    feed.ran_out |= copied == 0 && count > 0;
    return static_cast<int>(copied);
  }
  static void skip(void* user, int count) {
    Feed& feed = *static_cast<Feed*>(user);
    feed.rest.remove_prefix(std::min<size_t>(count, feed.rest.size()));
  }
  static int at_end(void* user) { return static_cast<Feed*>(user)->rest.empty(); }
};

ImageHeader read_header(std::string_view bytes) {
  const int length = static_cast<int>(std::min<size_t>(bytes.size(), limits::kFileBytes));
  int width = 0, height = 0;
  if (stbi_info_from_memory(reinterpret_cast<const stbi_uc*>(bytes.data()), length, &width, &height, nullptr) == 0) {
    fail(ErrorKind::data, "its header is damaged, or declares a coding that is not read or a size over the limit");
  }
  // A BMP stored from the top down has a negative height.
  return {checked_size(width, std::abs(int64_t{height})), exif_orientation(bytes)};
}

// stb_image's channel count misses a PNG's transparent colour, and counts the spare byte of a BMP without bit masks.
bool may_have_alpha(std::string_view bytes) {
  constexpr size_t kBmpCoding = 30;
  return !bytes.starts_with("BM") || (bytes.size() > kBmpCoding && bytes[kBmpCoding] != 0);
}

[[noreturn]] void fail_cut_short() { fail(ErrorKind::data, "the file is cut short or damaged"); }

Image decode(std::string_view bytes, ImageSize size) {
  // The densest coding, a blank 1-bit PNG, has 8,256 pixels a byte. This spares filling what a stub claims.
  constexpr int64_t kMostPixelsPerByte = 10'000;
  if (int64_t{size.width} * size.height > kMostPixelsPerByte * std::ssize(bytes)) fail_cut_short();

  constexpr stbi_io_callbacks kCallbacks{Feed::read, Feed::skip, Feed::at_end};
  Feed feed{bytes};
  Image image;
  image.pixels.reset(stbi_load_from_callbacks(&kCallbacks, &feed, &image.size.width, &image.size.height, nullptr, 4));
  if (feed.ran_out || (!image.pixels && feed.rest.empty())) fail_cut_short();
  if (!image.pixels) fail(ErrorKind::data, "{}", stbi_failure_reason() != nullptr ? stbi_failure_reason() : "damaged");
  image.has_alpha = may_have_alpha(bytes);
  return image;
}

}  // namespace

const Codec kStbCodec{read_header, decode};

}  // namespace holdfast

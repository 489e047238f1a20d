#include "data/codecs/stb.h"

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_PNG
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_FAILURE_USERMSG
#define STBI_ASSERT(condition) static_cast<void>(0)  // a damaged file must not abort the program
#include <stb_image.h>

#include <algorithm>

#include "data/codecs/rows.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

// stb_image pads a truncated file with zeros. Feeding it through callbacks shows when it asks for more than there is.
class Feed {
 public:
  Feed(std::string_view head, std::string_view rest) : parts_{head, rest} {}

  // Four samples a pixel, from one of stb_image's loaders. `image` gets their size, and owns them.
  template <auto kLoader>
  auto* load(Image& image) {
    constexpr stbi_io_callbacks kCallbacks{read, skip, at_end};
    auto* samples = kLoader(&kCallbacks, this, &image.size.width, &image.size.height, nullptr, 4);
    image.pixels.reset(reinterpret_cast<uint8_t*>(samples));
    if (ran_out_ || (samples == nullptr && at_end(this) != 0)) fail_damaged();
    if (samples == nullptr)
      fail(ErrorKind::data, "{}", stbi_failure_reason() != nullptr ? stbi_failure_reason() : "damaged");
    return samples;
  }

 private:
  // With no target, the bytes are passed over.
  size_t take(char* target, size_t count) {
    size_t taken = 0;
    for (std::string_view& part : parts_) {
      const size_t length = std::min(count - taken, part.size());
      if (target != nullptr) std::copy_n(part.data(), length, target + taken);
      part.remove_prefix(length);
      taken += length;
    }
    return taken;
  }

  static int read(void* user, char* target, int count) {
    Feed& feed = *static_cast<Feed*>(user);
    const size_t taken = feed.take(target, count);
    feed.ran_out_ |= taken == 0 && count > 0;
    return static_cast<int>(taken);
  }
  static void skip(void* user, int count) { static_cast<Feed*>(user)->take(nullptr, count); }
  static int at_end(void* user) {
    return std::ranges::all_of(static_cast<Feed*>(user)->parts_, &std::string_view::empty);
  }

  std::string_view parts_[2];
  bool ran_out_ = false;
};

// Returns the brightest colour sample. The pixels may begin where the samples do.
HF_WIDE_VECTORS uint16_t narrow_row(const uint16_t* samples, int64_t width, int bit_depth, uint8_t* pixels) {
  DeepScale scale(bit_depth);
  for (int64_t i = 0; i < 4 * width; i += 4) {
    const uint16_t red = samples[i], green = samples[i + 1], blue = samples[i + 2], alpha = samples[i + 3];
    pixels[i] = scale(red);
    pixels[i + 1] = scale(green);
    pixels[i + 2] = scale(blue);
    pixels[i + 3] = alpha >> 8;
  }
  return scale.brightest();
}

}  // namespace

Image decode_with_stb(std::string_view head, std::string_view rest) {
  Image image;
  Feed(head, rest).load<stbi_load_from_callbacks>(image);
  return image;
}

Image decode_deep_with_stb(std::string_view file, int bit_depth) {
  Image image;
  const uint16_t* samples = Feed(file, {}).load<stbi_load_16_from_callbacks>(image);
  for (int64_t y = 0, width = image.size.width; y < image.size.height; ++y) {
    image.brightest = std::max(image.brightest, narrow_row(samples + 4 * width * y, width, bit_depth, image.row(y)));
  }
  return image;
}

}  // namespace holdfast

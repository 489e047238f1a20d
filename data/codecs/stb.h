// stb_image, for a file that first defines STBI_ONLY_PNG or STBI_ONLY_BMP. A copy for each format is inlined with its
// arguments known, which makes it faster than one for both.
#pragma once

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_FAILURE_USERMSG
#define STBI_ASSERT(condition) static_cast<void>(0)  // a damaged file must not abort the program
#include <stb_image.h>

#include <algorithm>

#include "data/codecs/codecs.h"
#include "kernels/base/error.h"

namespace holdfast {

// stb_image pads a truncated file with zeros. Feeding it through callbacks shows when it asks for more than there is.
struct StbFeed {
  std::string_view parts[2];
  bool ran_out = false;

  // With no target, the bytes are passed over.
  size_t take(char* target, size_t count) {
    size_t taken = 0;
    for (std::string_view& part : parts) {
      const size_t length =
          target != nullptr ? part.copy(target + taken, count - taken) : std::min(count - taken, part.size());
      part.remove_prefix(length);
      taken += length;
    }
    return taken;
  }

  static int read(void* user, char* target, int count) {
    StbFeed& feed = *static_cast<StbFeed*>(user);
    const size_t taken = feed.take(target, count);
    feed.ran_out |= taken == 0 && count > 0;
    return static_cast<int>(taken);
  }
  static void skip(void* user, int count) { static_cast<StbFeed*>(user)->take(nullptr, count); }
  static int at_end(void* user) {
    return std::ranges::all_of(static_cast<StbFeed*>(user)->parts, [](std::string_view part) { return part.empty(); });
  }
};

// The file is `head` followed by `rest`. The image holds four samples a pixel, of the size that `kLoader` gives.
template <auto kLoader>
Image load_with_stb(std::string_view head, std::string_view rest = {}) {
  constexpr stbi_io_callbacks kCallbacks{StbFeed::read, StbFeed::skip, StbFeed::at_end};
  StbFeed feed{{head, rest}};
  Image image;
  image.pixels.reset(
      reinterpret_cast<uint8_t*>(kLoader(&kCallbacks, &feed, &image.size.width, &image.size.height, nullptr, 4)));
  if (feed.ran_out || (!image.pixels && StbFeed::at_end(&feed) != 0)) fail_damaged();
  if (!image.pixels) fail(ErrorKind::data, "{}", stbi_failure_reason() != nullptr ? stbi_failure_reason() : "damaged");
  return image;
}

}  // namespace holdfast

#include "data/scenario/digest.h"

#define XXH_INLINE_ALL  // so that the library needs no more libraries
#include <xxhash.h>

namespace holdfast {

uint64_t digest_of(std::string_view bytes, uint64_t before) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), before);
}

uint64_t digest_of(const Dataset& data, std::span<const int32_t> rows) {
  uint64_t digest = 0;
  for (const int32_t row : rows) {
    digest = digest_of(as_text(data.image(row), data.size.bytes()), digest + data.labels[row]);
  }
  return digest;
}

}  // namespace holdfast

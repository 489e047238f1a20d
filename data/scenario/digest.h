// XXH3, 64 bits. Checkpoints store these, so they must never change.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "data/dataset.h"

namespace holdfast {

inline std::string_view as_text(const void* bytes, size_t size) { return {static_cast<const char*>(bytes), size}; }

// Of `bytes`, with the digest of all that came before them as its seed.
uint64_t digest_of(std::string_view bytes, uint64_t before = 0);
// Of an image's file or its pixels. Never 0.
inline uint64_t image_digest(std::string_view bytes) { return digest_of(bytes) | 1; }
// Of these images and their labels, in this order.
uint64_t digest_of(const Dataset& data, std::span<const int32_t> rows);

}  // namespace holdfast

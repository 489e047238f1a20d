// What the loops over an image's rows share.
#pragma once

#include "data/codecs/image.h"

// SSE2 has no 32-bit multiply and no byte shuffle. The choice is made while loading, before ThreadSanitizer is ready.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define HF_WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define HF_WIDE_VECTORS
#endif

namespace holdfast {

// One row of strided samples, from its first red one, as an Image's pixels.
void widen_row(const uint8_t* red, Image::Strides strides, int64_t width, uint8_t* pixels);

}  // namespace holdfast

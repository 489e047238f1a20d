// From the caller's pictures to the pixels that the network gets.
#pragma once

#include <holdfast/holdfast.h>

#include <functional>
#include <string_view>

#include "data/dataset.h"

namespace holdfast::capi {

// Throws for fields that contradict each other or a limit. Encoded bytes are not looked at.
void check_picture(const holdfast_picture& picture);

ImageSize measure(const holdfast_picture& picture);

// Writes size.bytes() of RGB, and returns the picture's own size.
ImageSize write_picture(const holdfast_picture& picture, ImageSize size, std::byte* rgb);

// body(i) for i from `first` to before `end`. An error gets "`what` i: " before it.
void for_each_picture(std::string_view what, int64_t first, int64_t end, int threads,
                      const std::function<void(int64_t)>& body);

}  // namespace holdfast::capi

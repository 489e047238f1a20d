// From the caller's images to the pixels that the network gets.
#pragma once

#include <holdfast/holdfast.h>

#include <functional>
#include <string_view>

#include "data/dataset.h"

namespace holdfast::capi {

// Throws for fields that contradict each other or a limit. Encoded bytes are not looked at.
void check_image(const holdfast_picture& image);

ImageSize measure(const holdfast_picture& image);

struct Original {
  ImageSize size;
  uint16_t brightest = 0;  // Image::brightest
};

// Writes size.bytes() of RGB.
Original write_image(const holdfast_picture& image, ImageSize size, int bit_depth, std::byte* rgb);

// body(i) for i from `first` to before `end`. An error gets "`what` i: " before it.
void for_each_image(std::string_view what, int64_t first, int64_t end, int threads,
                    const std::function<void(int64_t)>& body);

}  // namespace holdfast::capi

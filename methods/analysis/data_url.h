#pragma once

#include "data/dataset.h"

namespace holdfast {

// RGB pixels as a page or a notebook can show them: a PNG or, past 64x64, a JPEG, in a data: URL.
std::string data_url(const std::byte* pixels, ImageSize size);

}  // namespace holdfast

// stb_image, for PNG and uncompressed BMP. png.cpp and bmp.cpp hand it files in the forms that it reads rightly.
#pragma once

#include "data/codecs/codecs.h"

namespace holdfast {

// The file is `head` followed by `rest`.
Image decode_with_stb(std::string_view head, std::string_view rest = {});
Image decode_deep_with_stb(std::string_view file, int bit_depth);

}  // namespace holdfast

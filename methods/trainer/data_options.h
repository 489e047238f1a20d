// The options that say which images to load, shared by every command that takes --data.
#pragma once

#include "data/loader/load.h"
#include "engine/core/options.h"

namespace holdfast {

constexpr int kLargestImageSide = 2048;

// "32" or "48x32", width first.
std::optional<ImageSize> parse_image_size(std::string_view text);
std::string to_string(ImageSize size);

Option& declare_image_size(OptionList& list, std::optional<ImageSize>& size);

std::optional<int> parse_bit_depth(std::string_view text);
Option& declare_bit_depth(OptionList& list, std::optional<int>& depth);
// A run's stored options. One from before there was a bit depth has the full one.
Settings with_bit_depth(Settings stored);
// Which domains there are, and how their files are read.
void declare_reading_options(OptionList& list, DataRequest& request);
// Those, the size and the splits: all but --data itself and --threads, which each command declares in its own
// way.
void declare_data_options(OptionList& list, DataRequest& request);

}  // namespace holdfast

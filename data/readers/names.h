// How names of domains, classes, splits and files compare.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace holdfast {

enum class Split : uint8_t { train, val, test, none };

std::string_view split_name(Split split);

// "Train", "valid", "eval", "test_set" and the like.
std::optional<Split> parse_split(std::string_view name);

// Runs of digits compare as numbers, so day2 comes before day10; all else by byte. A total order.
bool natural_less(std::string_view a, std::string_view b);

// Equal for names that differ only in letter case, kind of space, or how accents are encoded (as on macOS and Linux).
std::string folded(std::string_view name);

// With accents joined to their letters: Unicode's form NFC.
std::string composed(std::string_view name);

// For ASCII keywords and extensions.
std::string lowercase(std::string_view text);

// The length of the longest beginning of `text` that is valid UTF-8.
size_t valid_utf8_length(std::string_view text);

// The columns that `text` takes on a terminal.
int display_width(std::string_view text);

// "a, b, c and 4 more", for messages.
std::string some_of(std::span<const std::string> names, size_t most = 6);

// "1 image", "2 images".
std::string counted(int64_t count, std::string_view noun);

}  // namespace holdfast

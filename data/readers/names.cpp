#include "data/readers/names.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "kernels/base/format.h"

namespace holdfast {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// Takes the digits off the front of `text`, and returns them without leading zeros.
std::string_view take_number(std::string_view& text) {
  while (text.starts_with('0')) text.remove_prefix(1);
  const std::string_view number(text.begin(), std::find_if_not(text.begin(), text.end(), is_digit));
  text.remove_prefix(number.size());
  return number;
}

const utf8proc_uint8_t* unsigned_bytes(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

// Stops at a NUL or at what is not UTF-8, and returns how many bytes came before.
template <class Action>
size_t for_each_letter(std::string_view text, Action action) {
  size_t length = 0;
  for (utf8proc_int32_t letter = 0; length < text.size();) {
    const auto step = utf8proc_iterate(unsigned_bytes(text) + length, text.size() - length, &letter);
    if (step < 0 || letter == 0) break;
    action(letter);
    length += step;
  }
  return length;
}

// With every kind of space made a plain one.
std::string mapped(std::string_view name, int options) {
  utf8proc_uint8_t* result = nullptr;
  const auto plain_space = [](utf8proc_int32_t letter, void* /*context*/) {
    return utf8proc_category(letter) == UTF8PROC_CATEGORY_ZS ? ' ' : letter;
  };
  const auto length = utf8proc_map_custom(unsigned_bytes(name), std::ssize(name), &result,
                                          static_cast<utf8proc_option_t>(options), plain_space, nullptr);
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(result, std::free);
  return length < 0 ? std::string(name) : std::string(result, result + length);
}

}  // namespace

std::string_view split_name(Split split) {
  constexpr std::string_view kNames[] = {"train", "val", "test", "none"};
  return kNames[static_cast<int>(split)];
}

bool natural_less(std::string_view a, std::string_view b) {
  std::string_view left = a, right = b;
  while (!left.empty() && !right.empty()) {
    if (is_digit(left[0]) && is_digit(right[0])) {
      const std::string_view first = take_number(left), second = take_number(right);
      if (first != second) return std::pair(first.size(), first) < std::pair(second.size(), second);
    } else {
      if (left[0] != right[0]) return static_cast<uint8_t>(left[0]) < static_cast<uint8_t>(right[0]);
      left.remove_prefix(1);
      right.remove_prefix(1);
    }
  }
  return left.empty() == right.empty() ? a < b : left.empty();
}

std::string folded(std::string_view name) { return mapped(name, UTF8PROC_CASEFOLD | UTF8PROC_COMPOSE); }

std::string composed(std::string_view name) { return mapped(name, UTF8PROC_COMPOSE); }

std::string lowercase(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter += letter >= 'A' && letter <= 'Z' ? 'a' - 'A' : 0;
  return result;
}

size_t valid_utf8_length(std::string_view text) {
  if (std::all_of(text.begin(), text.end(), [](unsigned char c) { return c != 0 && c < 0x80; })) return text.size();
  return for_each_letter(text, [](utf8proc_int32_t /*letter*/) {});
}

int display_width(std::string_view text) {
  int width = 0;
  for_each_letter(text, [&](utf8proc_int32_t letter) { width += utf8proc_charwidth(letter); });
  return width;
}

std::string some_of(std::span<const std::string> names, size_t most) {
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), most); ++i) text += (i == 0 ? "" : ", ") + names[i];
  return names.size() > most ? fmt::format("{} and {} more", text, names.size() - most) : text;
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with('s') ? "es" : "s");
}

}  // namespace holdfast

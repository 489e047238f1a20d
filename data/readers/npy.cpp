#include "data/readers/npy.h"

#include <algorithm>
#include <charconv>

#include "data/limits.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

uint64_t read_unsigned(const uint8_t* bytes, int count, bool big_endian) {
  uint64_t value = 0;
  for (int i = 0; i < count; ++i) value = value << 8 | bytes[big_endian ? i : count - 1 - i];
  return value;
}

std::string_view skip(std::string_view text, std::string_view letters) {
  return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

// The header is a Python dictionary: {'descr': '|u1', 'fortran_order': False, 'shape': (8, 32, 32, 3), }
std::string_view after_key(std::string_view header, std::string_view key, const std::string& name) {
  const size_t at = header.find(key);
  if (at == std::string_view::npos) fail(ErrorKind::data, "{} is damaged: its header lacks '{}'", name, key);
  return skip(header.substr(at + key.size()), "'\": (");
}

std::vector<int64_t> parse_shape(std::string_view text, const std::string& name) {
  constexpr size_t kMostAxes = 64;
  std::vector<int64_t> shape;
  while (!text.starts_with(')')) {
    int64_t length = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), length);
    if (error != std::errc() || length < 0 || shape.size() == kMostAxes) {
      fail(ErrorKind::data, "{} is damaged: its shape cannot be read", name);
    }
    shape.push_back(length);
    text = skip(text.substr(end - text.data()), "L, ");  // Python 2 writes 8L
  }
  return shape;
}

}  // namespace

NpyArray::NpyArray(std::string_view bytes, const std::string& name) {
  if (bytes.size() < 12 || !bytes.starts_with(kMagic)) fail(ErrorKind::data, "{} is not a .npy file", name);
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.data());
  const int length_bytes = start[kMagic.size()] == 1 ? 2 : 4;
  const size_t header_bytes = read_unsigned(start + 8, length_bytes, false);
  if (header_bytes > limits::kLineBytes) {
    fail(ErrorKind::data, "{}: the header is over the limit of {} bytes", name, limits::kLineBytes);
  }
  const std::string_view header = bytes.substr(8 + length_bytes, header_bytes);
  if (header.size() < header_bytes) fail(ErrorKind::data, "{} is cut short in its header", name);
  data = start + 8 + length_bytes + header_bytes;

  std::string_view type = after_key(header, "descr", name);
  type = type.substr(0, type.find_first_of("'\""));
  if (type.size() != 3 || (type[1] != 'u' && type[1] != 'i') || std::string_view("1248").find(type[2]) > 3) {
    fail(ErrorKind::data, "{} holds the type '{}'; save images as uint8 on 0..255, and labels as integers", name,
         type.substr(0, 8));
  }
  big_endian = type[0] == '>';
  is_signed = type[1] == 'i';
  element_bytes = type[2] - '0';

  shape = parse_shape(after_key(header, "shape", name), name);
  strides.resize(shape.size());
  const bool first_axis_fastest = after_key(header, "fortran_order", name).starts_with("True");
  int64_t total = element_bytes;
  bool overflow = false;
  for (size_t i = 0; i < shape.size(); ++i) {
    const size_t axis = first_axis_fastest ? i : shape.size() - 1 - i;
    strides[axis] = total;
    overflow |= __builtin_mul_overflow(total, shape[axis], &total);
  }
  if (overflow || total > start + bytes.size() - data) {
    fail(ErrorKind::data, "{} is cut short: its {} bytes cannot hold {}", name, bytes.size(), describe());
  }
}

int64_t NpyArray::integer_at(int64_t offset) const {
  const uint64_t value = read_unsigned(data + offset, element_bytes, big_endian);
  const int unused = 64 - 8 * element_bytes;
  return is_signed ? static_cast<int64_t>(value << unused) >> unused : std::min<uint64_t>(value, INT64_MAX);
}

std::string NpyArray::describe() const {
  std::string text;
  for (const int64_t length : shape) text += fmt::format("{}{}", text.empty() ? "" : "x", length);
  return fmt::format("{} of {}int{}", shape.empty() ? "one" : text, is_signed ? "" : "u", 8 * element_bytes);
}

}  // namespace holdfast

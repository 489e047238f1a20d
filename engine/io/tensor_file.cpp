// A safetensors file is a little-endian 64-bit length, that many bytes of JSON, and then the tensors' bytes.
#include "engine/io/tensor_file.h"

#include <nlohmann/json.hpp>

#include <bit>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <functional>

#include "kernels/backend/host/files.h"
#include "kernels/base/dtype.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

static_assert(std::endian::native == std::endian::little);

size_t element_bytes(const std::string& dtype) {
  static const std::map<std::string, size_t> kSizes = {{"F64", 8}, {"I64", 8}, {"U64", 8},  {"F32", 4}, {"I32", 4},
                                                       {"U32", 4}, {"F16", 2}, {"BF16", 2}, {"I16", 2}, {"U16", 2},
                                                       {"I8", 1},  {"U8", 1},  {"BOOL", 1}};
  const auto found = kSizes.find(dtype);
  return found != kSizes.end() ? found->second : 0;
}

float widen_half(uint16_t half) {
  const int exponent = half >> 10 & 31, fraction = half & 1023;
  const float magnitude = exponent == 31  ? (fraction == 0 ? INFINITY : NAN)
                          : exponent == 0 ? std::ldexp(static_cast<float>(fraction), -24)
                                          : std::ldexp(static_cast<float>(1024 + fraction), exponent - 25);
  return half >> 15 != 0 ? -magnitude : magnitude;
}

template <class Stored, class Widen>
std::vector<float> convert(const std::string& bytes, Widen widen) {
  std::vector<float> values(bytes.size() / sizeof(Stored));
  for (size_t i = 0; i < values.size(); ++i) {
    Stored stored;
    std::memcpy(&stored, &bytes[i * sizeof stored], sizeof stored);
    values[i] = widen(stored);
  }
  return values;
}

enum class Wanted { all, metadata };

// fetch(offset, count) is asked only for bytes below `size`.
TensorFile decode(std::string origin, uint64_t size, Wanted wanted,
                  const std::function<std::string(uint64_t, uint64_t)>& fetch) {
  TensorFile file{.origin = std::move(origin)};
  const auto refuse = [&](const std::string& why) {
    fail(ErrorKind::data, "{} is not a valid safetensors file: {}", file.origin, why);
  };
  const auto bytes_at = [&](uint64_t offset, uint64_t count) {
    if (offset > size || count > size - offset) refuse("it is cut short");
    return fetch(offset, count);
  };

  const std::string start = bytes_at(0, sizeof(uint64_t));
  uint64_t header_bytes = 0;
  std::memcpy(&header_bytes, start.data(), sizeof header_bytes);
  if (start.starts_with("PK\3\4"))
    refuse("it is a PyTorch checkpoint; save its tensors with safetensors.torch.save_file");
  if (header_bytes > TensorFile::kMaxHeaderBytes)
    refuse(fmt::format("its header would be over {}", format_bytes(TensorFile::kMaxHeaderBytes)));

  try {
    const auto header = nlohmann::json::parse(bytes_at(sizeof header_bytes, header_bytes));
    const uint64_t data_start = sizeof header_bytes + header_bytes, data_bytes = size - data_start;
    uint64_t unclaimed = data_bytes;  // tensors that share their bytes could otherwise ask for any amount of memory
    for (const auto& [name, entry] : header.get_ref<const nlohmann::json::object_t&>()) {
      if (name == "__metadata__") {
        if (!entry.is_null()) entry.get_to(file.metadata);
        continue;
      }
      HostTensor tensor{entry.at("dtype"), entry.at("shape")};
      const auto [begin, end] = entry.at("data_offsets").get<std::array<uint64_t, 2>>();
      uint64_t bytes = element_bytes(tensor.dtype);
      if (bytes == 0) refuse(fmt::format("{} has the unknown type {}", name, tensor.dtype));
      for (const int64_t extent : tensor.shape) {
        if (extent < 0 || __builtin_mul_overflow(bytes, extent, &bytes)) refuse(name + " has an impossible shape");
      }
      if (begin > end || end - begin != bytes) refuse(name + " does not have the size of its shape");
      if (end > data_bytes || bytes > unclaimed) refuse("it is cut short");
      unclaimed -= bytes;
      if (wanted == Wanted::metadata) continue;
      tensor.bytes = bytes_at(data_start + begin, bytes);
      file.tensors.emplace(name, std::move(tensor));
    }
  } catch (const nlohmann::json::exception&) {
    refuse("its header is damaged");
  }
  return file;
}

TensorFile read_from_disk(const std::filesystem::path& path, Wanted wanted) {
  std::error_code unreadable;
  const uint64_t size = std::filesystem::file_size(path, unreadable);
  if (unreadable) fail(ErrorKind::data, "cannot read {}: {}", path.string(), unreadable.message());
  std::ifstream stream(path, std::ios::binary);
  return decode(path.string(), size, wanted, [&](uint64_t offset, uint64_t count) {
    std::string bytes(count, '\0');
    stream.seekg(static_cast<std::streamoff>(offset)).read(bytes.data(), static_cast<std::streamsize>(count));
    if (!stream) fail(ErrorKind::data, "cannot read {}: {}", path.string(), std::strerror(errno));
    return bytes;
  });
}

}  // namespace

HostTensor HostTensor::of_floats(std::span<const int64_t> shape, std::span<const float> values) {
  return {"F32", {shape.begin(), shape.end()}, {reinterpret_cast<const char*>(values.data()), values.size_bytes()}};
}

bool HostTensor::is_floating() const { return dtype == "F32" || dtype == "F16" || dtype == "BF16" || dtype == "F64"; }

std::vector<float> HostTensor::floats() const {
  const auto cast = [](auto value) { return static_cast<float>(value); };
  if (dtype == "F32") return convert<float>(bytes, cast);
  if (dtype == "F64") return convert<double>(bytes, cast);
  if (dtype == "BF16") return convert<Bf16>(bytes, cast);
  if (dtype == "F16") return convert<uint16_t>(bytes, widen_half);
  fail(ErrorKind::data, "a tensor of type {} is not floating-point", dtype);
}

TensorFile TensorFile::read(const std::filesystem::path& path) { return read_from_disk(path, Wanted::all); }

std::map<std::string, std::string> TensorFile::read_metadata(const std::filesystem::path& path) {
  return read_from_disk(path, Wanted::metadata).metadata;
}

TensorFile TensorFile::parse(std::string_view bytes, std::string origin) {
  return decode(std::move(origin), bytes.size(), Wanted::all,
                [&](uint64_t offset, uint64_t count) { return std::string(bytes.substr(offset, count)); });
}

void TensorFile::write(const std::filesystem::path& path, Access access) const {
  nlohmann::json header = nlohmann::json::object();
  if (!metadata.empty()) header["__metadata__"] = metadata;
  std::vector<std::string_view> pieces(2);
  size_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    header[name] = {
        {"dtype", tensor.dtype}, {"shape", tensor.shape}, {"data_offsets", {offset, offset + tensor.bytes.size()}}};
    offset += tensor.bytes.size();
    pieces.emplace_back(tensor.bytes);
  }
  std::string text = header.dump();
  text.resize(round_up(text.size(), 8), ' ');
  const uint64_t length = text.size();
  pieces[0] = {reinterpret_cast<const char*>(&length), sizeof length};
  pieces[1] = text;
  replace_file(path, pieces, access);
}

const HostTensor* TensorFile::find(const std::string& name) const {
  const auto found = tensors.find(name);
  return found != tensors.end() ? &found->second : nullptr;
}

const HostTensor& TensorFile::at(const std::string& name) const {
  const HostTensor* tensor = find(name);
  if (tensor == nullptr) fail(ErrorKind::data, "{} has no tensor named {}", origin, name);
  return *tensor;
}

}  // namespace holdfast

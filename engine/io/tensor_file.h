// Named tensors on the host, and the safetensors files that hold them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/backend/host/files.h"

namespace holdfast {

struct HostTensor {
  std::string dtype;  // as safetensors spells it: "F32", "BF16", "I64"
  std::vector<int64_t> shape;
  std::string bytes;

  static HostTensor of_floats(std::span<const int64_t> shape, std::span<const float> values);
  // Whether floats() can convert it: F32, F16, BF16 or F64.
  bool is_floating() const;
  std::vector<float> floats() const;
};

struct TensorFile {
  static constexpr size_t kMaxHeaderBytes = 16 << 20;

  std::map<std::string, HostTensor> tensors;
  std::map<std::string, std::string> metadata;
  std::string origin;  // for messages

  // Throws, naming the file and the fault, for anything but a whole and consistent file.
  static TensorFile read(const std::filesystem::path& path);
  // The same, for a file's contents in memory. They are copied.
  static TensorFile parse(std::string_view bytes, std::string origin);
  // With the same checks, but reads only the header.
  static std::map<std::string, std::string> read_metadata(const std::filesystem::path& path);
  // Atomically.
  void write(const std::filesystem::path& path, Access access = Access::anyone) const;

  const HostTensor* find(const std::string& name) const;
  const HostTensor& at(const std::string& name) const;
};

}  // namespace holdfast

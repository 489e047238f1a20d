// Writes an ONNX model: the few messages of onnx.proto that a plain network needs.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace holdfast {

class OnnxGraph {
 public:
  enum ElementType { kFloat = 1, kUint8 = 2, kInt64 = 7 };
  using Extents = std::vector<int64_t>;
  // A list of whole numbers, or with `scalars` a single one.
  struct Attributes {
    std::map<std::string, Extents> lists;
    std::map<std::string, int64_t> scalars;
  };

  // Values are known by name, and each of these returns that of its own. Inputs and outputs have a first axis of any
  // length, before `extents`.
  std::string input(const std::string& name, ElementType type, const Extents& extents);
  std::string constant(const std::string& name, std::span<const int64_t> extents, std::span<const float> values);
  std::string integers(const std::string& name, const Extents& values);
  std::string node(const std::string& name, const char* op, const std::vector<std::string>& inputs,
                   const Attributes& attributes = {});
  void output(const std::string& name, const Extents& extents);

  // The whole file.
  std::string model(const std::map<std::string, std::string>& metadata) const;
  // How every file from model() begins.
  static std::string signature();

 private:
  std::string initializer(const std::string& name, ElementType type, std::span<const int64_t> extents,
                          std::span<const std::byte> bytes);

  std::string graph_;
};

}  // namespace holdfast

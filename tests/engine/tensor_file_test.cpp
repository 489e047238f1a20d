#include "engine/io/tensor_file.h"

#include <doctest/doctest.h>

#include <cmath>
#include <fstream>

#include "kernels/backend/host/files.h"
#include "kernels/base/random.h"
#include "tests/support/scratch.h"

namespace holdfast::testing {
namespace {

struct Files : ScratchFolder {
  std::filesystem::path file = *this / "weights.safetensors";

  TensorFile read_bytes(const std::string& bytes) const {
    std::ofstream(file, std::ios::binary) << bytes;
    return TensorFile::read(file);
  }
  TensorFile read_with_header(const std::string& header, const std::string& data = std::string(8, '\0')) const {
    const uint64_t length = header.size();
    return read_bytes(std::string(reinterpret_cast<const char*>(&length), 8) + header + data);
  }
  std::string example() const {
    TensorFile tensors{.metadata = {{"key", "a \"value\""}}};
    tensors.tensors["a"] = HostTensor::of_floats(std::array<int64_t, 2>{2, 2}, std::array{1.0f, -2.5f, 3e-20f, 4.0f});
    tensors.tensors["b"] = HostTensor::of_floats({}, std::array{7.0f});
    tensors.write(file);
    return read_file(file);
  }
};

}  // namespace

TEST_CASE_FIXTURE(Files, "tensors and metadata survive a file") {
  const TensorFile read = read_bytes(example());
  CHECK(read.at("a").shape == std::vector<int64_t>{2, 2});
  CHECK(read.at("a").floats() == std::vector{1.0f, -2.5f, 3e-20f, 4.0f});
  CHECK(read.at("b").floats() == std::vector{7.0f});
  CHECK(read.metadata.at("key") == "a \"value\"");
}

TEST_CASE_FIXTURE(Files, "F16 and BF16 are widened exactly") {
  const std::string bits("\x00\x3C\x01\x00\xFF\xFB\x00\x7C", 8);
  CHECK(read_with_header(R"({"x":{"dtype":"F16","shape":[4],"data_offsets":[0,8]}})", bits).at("x").floats() ==
        std::vector{1.0f, 0x1p-24f, -65504.0f, INFINITY});
  CHECK(read_with_header(R"({"x":{"dtype":"BF16","shape":[1],"data_offsets":[0,2]}})", bits).at("x").floats() ==
        std::vector{0x1p-7f});
}

TEST_CASE_FIXTURE(Files, "a file that is not whole and consistent is refused, before what it claims is allocated") {
  CHECK_ERROR(TensorFile::read(*this / "absent"), "absent: No such file");
  CHECK_ERROR(read_bytes(std::string(64, '\x7F')), "header would be over");
  CHECK_ERROR(read_bytes("PK\3\4 and so on"), "PyTorch checkpoint");
  CHECK_ERROR(read_with_header("[1]"), "header is damaged");
  CHECK_ERROR(read_with_header(std::string(100000, '[') + std::string(100000, ']')), "header is damaged");
  CHECK_ERROR(read_with_header(R"({"x":{"dtype":"F32","shape":[3],"data_offsets":[0,8]}})"),
              "x does not have the size");
  CHECK_ERROR(read_with_header(R"({"x":{"dtype":"F32","shape":[4611686018427387904],"data_offsets":[0,0]}})"),
              "impossible shape");
  CHECK_ERROR(read_with_header(R"({"x":{"dtype":"U8","shape":[1000000000000],"data_offsets":[0,1000000000000]}})"),
              "cut short");
  const std::string whole = example();
  for (size_t size = 0; size < whole.size(); ++size) CHECK_ERROR(read_bytes(whole.substr(0, size)), "cut short");
}

TEST_CASE_FIXTURE(Files, "a file with changed bytes is read consistently, or refused by name") {
  const std::string whole = example();
  Random random(0, "fuzz");
  for (int trial = 0; trial < 2000; ++trial) {
    std::string bytes = whole;
    for (int64_t left = random.below(3); left >= 0; --left)
      bytes[random.below(std::ssize(bytes))] = "019-[]{},:\"e.F\0\xFF"[random.below(16)];
    try {
      for (const auto& named : read_bytes(bytes).tensors) {
        size_t count = 1;
        for (const int64_t extent : named.second.shape) count *= extent;
        REQUIRE(named.second.floats().size() == count);
      }
    } catch (const Error& error) {
      REQUIRE(std::string(error.what()).find("weights.safetensors") != std::string::npos);
    }
  }
}

}  // namespace holdfast::testing

#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "kernels/common/error.h"
#include "tests/support/device.h"

namespace holdfast::testing {

std::unique_ptr<Device> open_test_device() {
  using kernels::InstructionSet;
  const char* setting = std::getenv("HOLDFAST_TEST_DEVICE");
  const std::string name = setting != nullptr ? setting : "cpu";
  if (name == "cuda") return open_cuda(0);
  if (name == "cpu") return open_cpu({.threads = 2});
  const InstructionSet instructions = std::map<std::string, InstructionSet>{
      {"cpu-avx512", InstructionSet::avx512},
      {"cpu-avx2", InstructionSet::avx2},
      {"cpu-baseline",
       InstructionSet::baseline}}.at(name);
  if (instructions > kernels::best_instruction_set()) fail(ErrorKind::device, "this processor cannot run {}", name);
  // Three threads divide few sizes evenly.
  return open_cpu(
      {.threads = instructions == InstructionSet::avx2 ? 3 : 2, .instructions = instructions, .use_onednn = false});
}

}  // namespace holdfast::testing

int main(int argc, char** argv) {
  constexpr int kSkipped = 77;
  try {
    std::printf("device: %s\n", holdfast::testing::open_test_device()->info().description.c_str());
  } catch (const std::exception& error) {
    std::printf("skipped: %s\n", error.what());
    return kSkipped;
  }
  return doctest::Context(argc, argv).run();
}

#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "kernels/base/error.h"
#include "tests/support/check_op.h"

namespace holdfast::testing {

namespace {

std::string device_name() {
  const char* setting = std::getenv("HOLDFAST_TEST_DEVICE");
  return setting != nullptr ? setting : "cpu";
}

}  // namespace

std::unique_ptr<Device> open_test_device() {
  using kernels::InstructionSet;
  const std::string name = device_name();
  if (name == "cuda") return open_untuned_cuda(0);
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
  using namespace holdfast::testing;
  constexpr int kSkipped = 77;
  holdfast::DeviceInfo device;
  try {
    device = open_test_device()->info();
  } catch (const std::exception& error) {
    std::printf("skipped: %s\n", error.what());
    return kSkipped;
  }
  std::printf("device: %s\n", device.description.c_str());

  doctest::Context context(argc, argv);
  const bool runs_bf16 = device.has_bf16 || device_name().starts_with("cpu-");
  if (!runs_bf16) {
    std::puts("skipped: the cases in bf16, which this device does not have");
    context.addFilter("test-suite-exclude", "bf16");
  }
  const int status = context.run();
  if (cases_started() > 0 || context.shouldExit()) return status;
  return runs_bf16 ? EXIT_FAILURE : kSkipped;  // running nothing is never a pass
}

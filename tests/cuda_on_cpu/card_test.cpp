// The check of a card's first use, on a launcher that is made wrong on purpose.
#include "engine/checks/card.h"

#include <dlfcn.h>
#include <doctest/doctest.h>

#include <fstream>

#include "tests/cuda_on_cpu/faults.h"
#include "tests/cuda_on_cpu/launcher.h"
#include "tests/support/scratch.h"

// One more fault, which no single op can show: graphs that are never run.
cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  static auto* const launch = reinterpret_cast<decltype(&cudaGraphLaunch)>(dlsym(RTLD_NEXT, "cudaGraphLaunch"));
  return cuda_on_cpu::is_faulty("cudaGraphLaunch") ? cudaSuccess : launch(graph, stream);
}

namespace holdfast::testing {
namespace {

using cuda_on_cpu::machine;

class FreshMachine {
 public:
  FreshMachine() { setenv("HOLDFAST_CACHE", cache.path().c_str(), 1); }
  FreshMachine(const FreshMachine&) = delete;
  FreshMachine& operator=(const FreshMachine&) = delete;
  ~FreshMachine() { mend(); }

  static void spoil(const char* what) { setenv("CUDA_ON_CPU_FAULT", what, 1); }
  static void mend() { unsetenv("CUDA_ON_CPU_FAULT"); }

  ScratchFolder cache;
};

std::string on_auto() { return Runtime({}).describe(); }

bool has(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

// Opening a card runs a kernel or two, and checking it hundreds.
bool is_checked_by(const std::function<void()>& action) {
  const int64_t before = machine().works_run;
  action();
  return machine().works_run - before > 20;
}

}  // namespace

TEST_CASE_FIXTURE(FreshMachine, "with a wrong kernel, auto names the op and takes the CPU, until a new check passes") {
  spoil("MaxPoolBackward");
  const std::string description = on_auto();
  CHECK(description.starts_with("cpu"));
  CHECK_MESSAGE(has(description, "the gradient of input 1 of max_pool is off"), description);

  mend();
  CHECK(!is_checked_by([] { CHECK_ERROR(Runtime({.device = "cuda"}), "max_pool is off"); }));
  CHECK(checks::check_card(0, DType::bf16, {}).back().is_allowed());
  CHECK(!is_checked_by([] { CHECK(on_auto().starts_with("cuda:0")); }));
  CHECK(std::filesystem::is_empty(*std::filesystem::directory_iterator(cache / "plans")));  // nothing was tuned

  // That verdict is only for its precision and switches.
  spoil("cublasGemmEx");
  CHECK_ERROR(Runtime({.device = "cuda", .precision = RuntimeOptions::Precision::fp32}), "matmul is off by 1.0e-02");
  CHECK_ERROR(Runtime({.device = "cuda", .executor = {.graphs = false}}), "matmul is off");
}

TEST_CASE_FIXTURE(FreshMachine, "a card whose ops are right, but not its graphs, is refused") {
  spoil("cudaGraphLaunch");
  CHECK_ERROR(Runtime({.device = "cuda"}), "a whole step");
}

TEST_CASE_FIXTURE(FreshMachine, "a damaged verdict or an unwritable cache only costs the check again") {
  spoil("Unary");
  REQUIRE(has(on_auto(), "relu is off"));
  std::ofstream(std::filesystem::directory_iterator(cache / "verdicts")->path()) << "rig";
  CHECK(is_checked_by([] { CHECK(has(on_auto(), "relu is off")); }));
  setenv("HOLDFAST_CACHE", "/dev/null/cache", 1);
  for (int use = 0; use < 2; ++use) CHECK(is_checked_by([] { CHECK(has(on_auto(), "relu is off")); }));
}

TEST_CASE_FIXTURE(FreshMachine, "a lack of memory is no verdict") {
  const auto two_cards = std::array{open_cuda(0), open_cuda(0)};  // as much as opening and checking hold, but for steps
  const size_t whole = machine().memory_bytes, held = whole - two_cards[0]->free_memory();
  machine().memory_bytes = 2 * held + 4096;
  CHECK_ERROR(Runtime({.device = "cuda"}), "checking cast: ");
  machine().memory_bytes = whole;
  CHECK(!exists(cache / "verdicts"));
}

TEST_CASE_FIXTURE(FreshMachine, "the losses on a caller's stream are checked too") {
  spoil("LogitKl");
  CHECK_ERROR(checks::require_right_losses(0), "logit_kl is off");
}

}  // namespace holdfast::testing

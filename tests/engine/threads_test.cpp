// Runs with OpenMP's own way of waiting, once as it is and once with OMP_PROC_BIND.
#include "kernels/backend/host/threads.h"

#include <doctest/doctest.h>
#include <omp.h>

#include <filesystem>
#include <future>
#include <thread>

#include "engine/core/runtime.h"
#include "engine/io/process.h"
#include "engine/ops/math.h"
#include "kernels/backend/host/control_groups.h"

namespace holdfast::testing {
namespace {

int cores_of_this_thread() {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return CPU_COUNT(&cores);
}

int64_t count_threads() { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); }

bool comes_true(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

TEST_CASE("all cores are counted, and helper threads and programs may use them all") {
  const int all = omp_get_num_procs(), own = cores_of_this_thread();
  CHECK(usable_cores() == std::min({all, omp_get_max_threads(), ControlGroups::of_this_process().cores()}));
  CHECK(std::stoi(run_program({"env", "-i", "nproc"}).output) == all);
  {
    const Unbound unbound;
    CHECK(std::async(std::launch::async, cores_of_this_thread).get() == all);
  }
  CHECK(cores_of_this_thread() == own);
}

TEST_CASE("threads are kept asleep while a step must queue for its core, and no longer") {
  Runtime runtime(open_cpu({.threads = 2}), DType::f32);
  std::jthread([&] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    const std::jthread rival([](const std::stop_token& stop) {
      while (!stop.stop_requested()) continue;
    });
    const int64_t before = count_threads();
    CHECK(comes_true([&] {
      Step& step = runtime.executor().begin();
      assign(step.output({}), full(step, {}, 1));  // too small for a team
      runtime.executor().submit();
      runtime.executor().collect();
      return count_threads() >= before + 2;
    }));
    CHECK(comes_true([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      return count_threads() <= before;
    }));
  }).join();
}

}  // namespace
}  // namespace holdfast::testing

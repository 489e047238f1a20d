// The launcher must catch the faults that it is there for, and the CUDA back end's host code must cope with what the
// stand-in libraries do to it.
#include <cuda_runtime.h>
#include <doctest/doctest.h>

#include <fstream>
#include <set>

#include "engine/core/executor.h"
#include "engine/ops/math.h"
#include "kernels/backend/cuda/cluster.cuh"
#include "kernels/backend/host/files.h"
#include "kernels/conv/convolution_plans.h"
#include "tests/support/scratch.h"

namespace holdfast::testing {
namespace {

using cuda_on_cpu::machine;
using cuda_on_cpu::run_grid;

// The engine that a fresh context runs a small convolution with.
int engine_chosen(DType dtype, Device::Choices* choices = nullptr, std::chrono::hours budget = {}, bool tf32 = false) {
  kernels::Cuda cuda(0);
  cuda.convolutions().uses_tf32 = tf32;
  cuda.convolutions().tuning_budget = budget;
  if (choices != nullptr) cuda.convolutions().choices = *choices;
  const auto memory = cuda.allocate(64 << 10, {});
  const auto at = [&](int quarter) { return memory.get() + quarter * (16 << 10); };
  const kernels::Convolution convolution{
      {{2, 4, 4, 8, 8, 3, 1, dtype}, kernels::ConvolutionPass::forward}, at(0), at(1), nullptr, at(2)};
  prepare(cuda, convolution);
  cuda.workspace = at(3);
  run(cuda, convolution);
  cuda.synchronize();
  if (choices != nullptr) *choices = cuda.convolutions().choices;
  return machine().last_engine;
}

}  // namespace

TEST_CASE("a missing barrier changes the result from launch to launch, and a barrier fixes it") {
  for (const bool with_barrier : {false, true}) {
    std::set<int> sums;
    for (int launch = 0; launch < 20; ++launch) {
      int values[128] = {}, sum = 0;
      run_grid(1, 128, [&] {
        values[threadIdx.x] = 1;
        if (with_barrier) __syncthreads();
        if (threadIdx.x == 0) sum = std::count(values, values + 128, 1);
      });
      sums.insert(sum);
    }
    CHECK((sums == std::set{128}) == with_barrier);
  }
}

TEST_CASE("divergent barriers and shuffles are reported") {
  const std::string fault = run_grid(1, 64, [] {  // outside CHECK, in which every line has one number
    if (threadIdx.x < 32) return __syncthreads();
    __syncthreads();
  });
  CHECK(fault.starts_with("threads wait at different barriers"));
  CHECK(run_grid(1, 32, [] {
          if (threadIdx.x != 5) kernels::Warp().sum(1);
        }).starts_with("not every lane"));
}

TEST_CASE("a cluster's blocks see each other's work only after its barrier, which all must reach") {
  for (const bool with_barrier : {false, true}) {
    int written[2][4] = {}, fewest_seen = 4;
    const auto kernel = [&] {
      int(&own)[4] = written[blockIdx.x];
      own[blockIdx.y] = 1;
      if (with_barrier) kernels::wait_for_cluster();
      fewest_seen = std::min<int>(fewest_seen, std::count(own, own + 4, 1));
    };
    CHECK(run_grid({2, 4}, 64, kernel, {1, 4}).empty());
    CHECK(fewest_seen == (with_barrier ? 4 : 1));
  }
  const auto divergent = [] {
    if (blockIdx.y == 0) kernels::wait_for_cluster();
  };
  CHECK(run_grid({1, 2}, 32, divergent, {1, 2}) == "not every thread reached the cluster's barrier");
}

TEST_CASE("blocks take turns, so one that does not wait for an earlier one is caught, and so is a deadlock") {
  for (const bool waits : {false, true}) {
    unsigned drawn = 0, finished = 0, out_of_turn = 0;
    const auto kernel = [&] {
      if (threadIdx.x != 0) return;
      const unsigned number = atomicAdd(&drawn, 1);
      while (waits && finished < number) __nanosleep(1);
      out_of_turn += finished++ != number ? 1 : 0;
    };
    CHECK(run_grid(40, 32, kernel).empty());
    CHECK(finished == 40);
    CHECK((out_of_turn == 0) == waits);
  }
  unsigned arrived = 0;
  const auto barrier_across_the_grid = [&] {
    if (threadIdx.x != 0) return;
    atomicAdd(&arrived, 1);
    while (arrived < gridDim.x) __nanosleep(1);
  };
  CHECK(run_grid(9, 32, barrier_across_the_grid) == "the blocks wait for something that never comes");
}

TEST_CASE("the autotuner takes the fastest engine that is right and deterministic, and remembers it") {
  const ScratchFolder cache;
  setenv("HOLDFAST_CACHE", cache.path().c_str(), 1);
  CHECK(engine_chosen(DType::bf16) == cuda_on_cpu::tensor_core);
  CHECK(engine_chosen(DType::f32) == cuda_on_cpu::quick);  // tensor cores would mean TF32

  const int64_t ranked = machine().convolution_plans_ranked;
  CHECK(engine_chosen(DType::f32) == cuda_on_cpu::quick);
  CHECK(machine().convolution_plans_ranked == ranked);

  for (const auto& entry : std::filesystem::recursive_directory_iterator(cache.path())) {
    if (entry.is_regular_file()) std::ofstream(entry.path()) << "damaged";
  }
  CHECK(engine_chosen(DType::f32) == cuda_on_cpu::quick);
  CHECK(machine().convolution_plans_ranked > ranked);
}

TEST_CASE("fp32 takes a Winograd engine only if it is exact enough, and tensor cores only as TF32") {
  machine().winograd_engine = cuda_on_cpu::quick;
  for (const auto& [inexact, chosen] :
       {std::pair<int, int>(cuda_on_cpu::quick, cuda_on_cpu::slow), {-1, cuda_on_cpu::quick}}) {
    const ScratchFolder cache;
    setenv("HOLDFAST_CACHE", cache.path().c_str(), 1);
    machine().inexact_engine = inexact;
    CHECK(engine_chosen(DType::f32, nullptr, {}, /*tf32=*/true) == cuda_on_cpu::tensor_core);
    CHECK(engine_chosen(DType::f32) == chosen);
  }
  machine().winograd_engine = -1;
}

TEST_CASE("with nowhere to keep a timing, the first right engine is taken, so that runs still repeat") {
  setenv("HOLDFAST_CACHE", "/dev/null/cache", 1);
  CHECK(engine_chosen(DType::f32) == cuda_on_cpu::slow);
}

TEST_CASE("a run that goes on makes its earlier choice again, whatever this machine's cache says") {
  Device::Choices choices;
  setenv("HOLDFAST_CACHE", "/dev/null/cache", 1);
  REQUIRE(engine_chosen(DType::f32, &choices) == cuda_on_cpu::slow);
  const ScratchFolder cache;
  setenv("HOLDFAST_CACHE", cache.path().c_str(), 1);
  CHECK(engine_chosen(DType::f32) == cuda_on_cpu::quick);
  CHECK(engine_chosen(DType::f32, &choices) == cuda_on_cpu::slow);
  CHECK(engine_chosen(DType::f32) == cuda_on_cpu::quick);
  ++machine().driver;
  CHECK(engine_chosen(DType::f32, &choices) == cuda_on_cpu::slow);
}

TEST_CASE("every engine is tried while there is time, and a dozen when there is none") {
  constexpr int kNoCandidates = 3;  // nondeterministic, unbuildable and tensor_core
  machine().engines = 20;
  for (const auto& [hours, last] : {std::pair(1, 19), std::pair(0, 11 + kNoCandidates)}) {
    const ScratchFolder cache;
    setenv("HOLDFAST_CACHE", cache.path().c_str(), 1);
    CHECK(engine_chosen(DType::f32, nullptr, std::chrono::hours(hours)) == last);
  }
  machine().engines = cuda_on_cpu::kEngineCount;
}

TEST_CASE("a cached plan that gives a wrong result is replaced") {
  const ScratchFolder cache;
  setenv("HOLDFAST_CACHE", cache.path().c_str(), 1);
  machine().driver = 0x4C4C4C4C;
  REQUIRE(engine_chosen(DType::f32) == cuda_on_cpu::quick);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(cache.path())) {
    if (!entry.is_regular_file()) continue;
    std::string plan = read_file(entry.path());  // made into one from another process, under another driver
    replace_file(entry.path(), {plan.replace(plan.find("LLLL"), 4, "MMMM")});
  }
  machine().broken_engine = cuda_on_cpu::quick;
  CHECK(engine_chosen(DType::f32) == cuda_on_cpu::slow);
  machine().broken_engine = -1;
  CHECK(engine_chosen(DType::f32) == cuda_on_cpu::slow);
}

TEST_CASE("a step is replayed as one graph from its second sighting, and submitting it waits for nothing") {
  const auto device = open_cuda(0);
  Executor executor(*device);
  const auto submit = [&](double value) {
    Step& step = executor.begin();
    assign(step.output({}), exp(step.scalar(value)));
    executor.submit();
  };
  submit(0);
  const cuda_on_cpu::Machine before = machine();
  for (int i = 1; i < Executor::kDepth; ++i) submit(i);
  CHECK(machine().graphs_launched == before.graphs_launched + Executor::kDepth - 1);
  CHECK(machine().works_run == before.works_run);
  for (int i = 0; i < Executor::kDepth; ++i) CHECK(executor.collect()[0] == doctest::Approx(std::exp(i)));
}

TEST_CASE("a step that does not fit on the GPU says how much it needs and what to lower") {
  const auto device = open_cuda(0);
  Executor executor(*device);
  Step& step = executor.begin();
  assign(step.output({}), sum(full(step, {1 << 20, 5 << 10}, 1)));
  CHECK_ERROR(executor.submit(), "one step needs 21.5 GB and the GPU has 17.2 GB left; lower --batch-size");
}

}  // namespace holdfast::testing

// The real cuDNN builds, saves and reloads a plan for every convolution of the benchmarks, for cards that are only
// described to it. On a GPU, each plan also runs, and the autotuner holds it to the definition.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <set>

#include "kernels/base/error.h"
#include "kernels/conv/convolution_plans.h"

namespace holdfast::kernels {
namespace {

struct Card {
  int version, multiprocessors, shared_bytes;
};
constexpr Card kH100{900, 132, 232448};
constexpr Card kOtherCards[] = {{750, 40, 65536},   {800, 108, 166912},  {860, 84, 101376},
                                {890, 128, 101376}, {1000, 148, 232448}, {1200, 170, 101376}};

std::string describe(const Card& card) {
  return fmt::format(
      R"({{"deviceVer":{},"multiProcessorCount":{},"warpSize":32,"maxSharedMemoryPerBlock":49152,)"
      R"("maxSharedMemoryPerBlockOptin":{},"reservedSharedMemoryPerBlock":1024,"maxRegistersPerSM":65536,)"
      R"("regsPerBlock":65536,"maxCtasPerSM":32,"maxThreadsPerBlock":1024,"maxThreadsPerSM":2048,)"
      R"("totalGlobalMem":85000000000,"smClockRateKHz":1980000,"memClockRateKHz":2619000,"l2CacheSize":52428800,)"
      R"("maxBlockSize":[1024,1024,64],"maxGridSize":[2147483647,65535,65535],"supportCoopLaunch":1,"pciDeviceId":0,)"
      R"("isTccDriver":0,"cudaDeviceId":0,"driverVer":13000,"deviceName":"described"}})",
      card.version, card.multiprocessors, card.shared_bytes);
}

struct Workload {
  int batch, side, width;
  bool imagenet_stem;
};
// DARE at 32 and 64 pixels, CLUE at 32 and 224, a reference run, and one image through a narrow network.
constexpr Workload kWorkloads[] = {{96, 32, 64, false},  {96, 64, 64, false}, {328, 32, 64, true},
                                   {264, 224, 64, true}, {24, 16, 8, false},  {1, 37, 24, true}};

// Of training and of prediction. Only bf16 and TF32 fuse the latter.
std::set<CudnnTask> tasks_of(const Workload& workload, Arithmetic arithmetic) {
  const bool is_narrow = arithmetic == Arithmetic::bf16 || arithmetic == Arithmetic::fp16;
  std::set<CudnnTask> tasks;
  const auto add = [&](int side, int in, int out, int kernel, int stride) {
    const ConvolutionShape shape{
        workload.batch, side, side, in, out, kernel, stride, is_narrow ? DType::bf16 : DType::f32};
    const auto insert = [&](ConvolutionPass pass, Epilogue epilogue) {
      tasks.insert({{shape, pass}, arithmetic, epilogue});
    };
    for (const auto pass : {ConvolutionPass::forward, ConvolutionPass::data_gradient, ConvolutionPass::weight_gradient})
      insert(pass, {});
    if (kernel > 1) insert(ConvolutionPass::data_gradient, {.accumulates = true});
    if (arithmetic == Arithmetic::fp32 || arithmetic == Arithmetic::fp16) return;
    insert(ConvolutionPass::forward, {.adds_bias = true, .rectifies = kernel > 1});
    if (in == out) insert(ConvolutionPass::forward, {.adds_skip = true, .adds_bias = true, .rectifies = true});
  };
  add(workload.side, kPack, workload.width, workload.imagenet_stem ? 7 : 3, workload.imagenet_stem ? 2 : 1);
  std::erase_if(tasks, [](const CudnnTask& task) { return task.convolution.pass == ConvolutionPass::data_gradient; });
  int side = workload.imagenet_stem ? ceil_div(workload.side, 4) : workload.side;
  for (int channels = workload.width; channels <= 8 * workload.width; channels *= 2, side = ceil_div(side, 2)) {
    add(side, channels, channels, 3, 1);
    if (channels == 8 * workload.width) break;
    for (const int kernel : {1, 3}) add(side, channels, 2 * channels, kernel, 2);
  }
  return tasks;
}

std::vector<CudnnPlan> first_candidates(const Cudnn& cudnn, const CudnnTask& task, size_t most) {
  std::vector<CudnnPlan> plans;
  cudnn.for_each_candidate(task, [&](const CudnnPlan& plan) { return plans.push_back(plan), plans.size() < most; });
  return plans;
}

void check_plans(const Card& card, const Workload& workload, size_t candidates) {
  const Cudnn cudnn(describe(card));
  std::vector arithmetics{Arithmetic::fp32, card.version < 800 ? Arithmetic::fp16 : Arithmetic::bf16};
  if (card.version >= 800 && &workload == kWorkloads) arithmetics.push_back(Arithmetic::tf32);
  for (const Arithmetic arithmetic : arithmetics) {
    for (const CudnnTask& task : tasks_of(workload, arithmetic)) {
      INFO("sm_", card.version / 10, " ", name_of(task));
      const std::vector<CudnnPlan> plans = first_candidates(cudnn, task, candidates);
      CHECK(!plans.empty());
      for (const CudnnPlan& plan : plans) {
        const std::optional<CudnnPlan> reloaded = cudnn.from_json(plan.to_json());
        REQUIRE(reloaded.has_value());
        CHECK(reloaded->workspace_bytes == plan.workspace_bytes);
        CHECK(reloaded->engine() == plan.engine());
      }
    }
  }
}

}  // namespace

TEST_SUITE("described") {
  TEST_CASE("an H100 has plans for every convolution, which survive the cache") {
    for (const Workload& workload : kWorkloads) check_plans(kH100, workload, 4);
  }

  TEST_CASE("so has every other supported card") {
    for (const Card& card : kOtherCards) {
      for (const Workload& workload : kWorkloads) check_plans(card, workload, 1);
    }
  }

  TEST_CASE("there are more than a dozen candidates, and their engines and knobs tell them apart") {
    const CudnnTask task{{{96, 16, 16, 128, 128, 3, 1, DType::bf16}, ConvolutionPass::forward}, Arithmetic::bf16};
    const std::vector<CudnnPlan> plans = first_candidates(Cudnn(describe(kH100)), task, SIZE_MAX);
    std::set<std::string> engines;
    for (const CudnnPlan& plan : plans) engines.insert(plan.engine());
    CHECK(plans.size() > 12);
    CHECK(engines.size() == plans.size());
  }

  TEST_CASE("a damaged cache entry is refused") {
    const Cudnn cudnn(describe(kH100));
    const std::string json =
        first_candidates(cudnn, *tasks_of(kWorkloads[0], Arithmetic::bf16).begin(), 1)[0].to_json();
    CHECK_FALSE(cudnn.from_json(json.substr(0, json.size() / 2) + '\0').has_value());
  }
}

TEST_SUITE("gpu") {
  TEST_CASE("this card has a plan that gives the right answer for each convolution of the 32x32 benchmarks") {
    Cuda cuda(0);
    MESSAGE(cuda.cudnn().card_json());
    for (const Workload& workload : {kWorkloads[0], kWorkloads[2]}) {
      for (const CudnnTask& task : tasks_of(workload, cuda.has_bf16_and_tf32() ? Arithmetic::bf16 : Arithmetic::fp16)) {
        CHECK_NOTHROW(cuda.convolutions().at(task));
      }
    }
  }
}

}  // namespace holdfast::kernels

// Takes the suite to run: `described` or `gpu`.
int main(int argc, char** argv) {
  using namespace holdfast::kernels;
  const std::string suite = argc > 1 ? argv[1] : "described";
  try {
    std::printf("cuDNN %s\n", cudnn_version().c_str());
    if (suite == "gpu") Cuda(0).synchronize();
  } catch (const std::exception& error) {
    std::printf("skipped: %s\n", error.what());
    return 77;
  }
  doctest::Context context(argc, argv);
  context.addFilter("test-suite", suite.c_str());
  return context.run();
}

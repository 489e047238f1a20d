#include <cmath>

#include "bench/reference/run.h"
#include "data/loader/shape_filter.h"
#include "tests/methods/harness.h"
#ifdef HOLDFAST_CUDA_ON_CPU
#include "tests/cuda_on_cpu/launcher.h"
#endif

namespace holdfast::testing {
namespace {

reference::Run golden_run(const std::string& name) { return {tests_folder() / "golden", name}; }

void check_run(const std::string& name, const Settings& more = {}, DType dtype = DType::f32) {
  reference::Run run = golden_run(name);
  run.settings.insert(more.begin(), more.end());
#ifdef HOLDFAST_CUDA_ON_CPU
  // The launcher shuffles blocks, warps and lanes at every launch. That it shuffled this run's streams too is counted.
  cuda_on_cpu::machine().stream_order.seed(hash_text(name));
  cuda_on_cpu::machine().overtakes = 0;
  check_all(run.compare(open_test_device(), dtype));
  if (open_test_device()->info().is_gpu) CHECK(cuda_on_cpu::machine().overtakes > 0);
#else
  check_all(run.compare(open_test_device(), dtype));
#endif
}

const Settings kIsolated{{"isolate-temporaries", "on"}};

}  // namespace

TEST_CASE("reference run: sgd") { check_run("sgd"); }
TEST_CASE("reference run: dare-paper") { check_run("dare-paper", kIsolated); }
TEST_CASE("reference run: dare-published") { check_run("dare-published"); }
TEST_CASE("reference run: dare-published-narrow-irs") { check_run("dare-published-narrow-irs"); }
TEST_CASE("reference run: darepp-paper") { check_run("darepp-paper"); }
TEST_CASE("reference run: darepp-published") { check_run("darepp-published"); }
TEST_CASE("reference run: clue-paper") { check_run("clue-paper"); }
TEST_CASE("reference run: clue-published") { check_run("clue-published", kIsolated); }

TEST_CASE("reference runs with nothing fused") {
  for (const char* name : {"dare-published", "clue-published"})
    check_run(name, {{"single-kernel-norm", "off"}, {"fused-heads", "off"}, {"fused-skip", "off"}});
}

TEST_CASE("reference runs: the baselines") {
  for (const std::string name : {"agem", "agem-conflict", "cls-er", "der", "derpp", "derpp-irs", "duca", "er", "ewc",
                                 "fdr", "joint", "lwf", "online-ewc", "replay", "si"}) {
    INFO(name);
    check_run(name);
  }
}

TEST_CASE("DUCA's shape filter gives the reference's very pixels") {
  const Dataset data = golden_data("tiny");
  Runtime runtime = isolating_runtime();
  const ImageStore images(runtime.device(), data);
  const ShapeFilter shape(runtime.device(), data.size);
  const Values got = evaluate(runtime, {Array::random({1})}, [&](const Tensors& in) {
    const Batch batch = images.batch(in[0].step(), std::array{data.domains[1].train[3], data.domains[0].train[0]});
    return Tensors{
        ImagePipeline(data.size, Normalize::none, DType::f32).unaugmented(shape(batch, "shape")).slice({1, 2})};
  })[0];
  const nlohmann::json want = golden_run("duca").trace["shape_filter"]["d0/train/c0/0.png"];
  for (int i = 0; i < 16 * 16 * 3; ++i) {
    REQUIRE(std::lround(255 * got[i / 3 * runtime.device().info().image_channels + i % 3]) ==
            want[i / 3 / 16][i / 3 % 16].get<int>());
  }
}

BF16_TEST_CASE("in bf16 a run stays near its reference") { check_run("dare-paper", {}, DType::bf16); }

}  // namespace holdfast::testing

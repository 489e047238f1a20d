#include <cmath>

#include "bench/reference/layers.h"
#include "engine/ops/image.h"
#include "engine/ops/math.h"
#include "kernels/norm/batch_norm_grid.h"
#include "tests/support/check_op.h"
#ifdef HOLDFAST_CUDA_ON_CPU
#include "tests/cuda_on_cpu/launcher.h"
#endif

namespace holdfast::testing {
namespace {

using kernels::Skip;

struct Case {
  std::vector<int> group_rows;
  int side, channels;
};

// in[first..first + 3] are x, weight, bias and the running statistics.
reference::BatchNorm reference_layer(const Arrays& in, size_t first, const Case& layout, Statistics statistics) {
  reference::BatchNorm layer{in[first].values, in[first + 1].values, in[first + 2].values, in[first + 3].values};
  if (statistics == Statistics::batch) {
    for (const int rows : layout.group_rows) layer.groups.push_back(rows * layout.side * layout.side);
  }
  return layer;
}

auto reference_batch_norm(const Arrays& in, size_t first, const Case& layout, Statistics statistics) {
  return reference_layer(in, first, layout, statistics).forward();
}

kernels::Groups groups_of(const Case& layout) {
  kernels::Groups groups{};
  for (const int rows : layout.group_rows) groups.append(rows);
  return groups;
}

Arrays random_inputs(const Case& layout, DType dtype, double low = -1, double high = 2) {
  const kernels::Groups groups = groups_of(layout);
  const Shape map{groups.rows(groups.count()).end, layout.side, layout.side, layout.channels};
  Arrays inputs;
  for (int branch = 0; branch < 2; ++branch) {
    inputs.insert(inputs.end(), {Array::random(map, dtype, low, high), Array::random({layout.channels}),
                                 Array::random({layout.channels}),
                                 Array::random({2, layout.channels}, DType::f32, 0.5, 1.5).as_constant()});
  }
  return inputs;
}

Tensor apply(const Tensors& in, const Case& layout, Statistics statistics, Skip skip) {
  const Normalized second = skip == Skip::none       ? Normalized{}
                            : skip == Skip::identity ? Normalized{in[4]}
                                                     : Normalized{in[4], in[5], in[6], in[7]};
  return batch_norm_relu(statistics, groups_of(layout), {in[0], in[1], in[2], in[3]}, second);
}

Values reference(const Arrays& in, const Case& layout, Statistics statistics, Skip skip) {
  Values y = reference_batch_norm(in, 0, layout, statistics).y;
  const Values added = skip == Skip::none       ? Values(y.size())
                       : skip == Skip::identity ? in[4].values
                                                : reference_batch_norm(in, 4, layout, statistics).y;
  for (size_t i = 0; i < y.size(); ++i) y[i] = std::max(0.0, y[i] + added[i]);
  return y;
}

// Uneven groups; channels that do not fill a GPU block; enough pixels for several blocks and threads.
const std::vector<Case> kCases = {{{3}, 1, 16}, {{2, 2, 2, 2, 1}, 3, 48}, {{5, 1}, 15, 16}};

// On a GPU, the case that calls this runs twice: with the single kernel where it fits, and with two kernels.
Runtime runtime_in_each_form() {
  std::unique_ptr<Device> device = open_test_device();
  ExecutorSettings settings{.isolate_temporaries = true};
  if (device->info().is_gpu) {
    SUBCASE("one kernel") { settings.single_kernel_norm = true; }
    SUBCASE("two kernels") { settings.single_kernel_norm = false; }
  }
  return {std::move(device), DType::f32, settings};
}

// y, then every gradient of its sum of squares.
std::vector<Values> all_results(Runtime& runtime, const Arrays& inputs, const Case& layout, Skip skip) {
  return evaluate(runtime, inputs, [&](const Tensors& in) {
    const Tensor y = cast(apply(in, layout, Statistics::batch, skip), DType::f32);
    Tape& tape = y.step().tape();
    tape.backward(sum(y * y), in);
    Tensors results{y};
    for (size_t i = 0; i < in.size(); ++i) {
      if (!inputs[i].constant) results.push_back(tape.of(in[i]).dense());
    }
    return results;
  });
}

kernels::BatchNormShape shape_of(const Case& layout, DType dtype, bool single_kernel = true) {
  return {groups_of(layout), layout.side * layout.side, layout.channels, dtype, Skip::none, true, single_kernel};
}

}  // namespace

FP32_AND_BF16_TEST_CASE("BatchNorm with ReLU and a skip matches its definition and finite differences") {
  Runtime runtime = runtime_in_each_form();
  for (const Case& layout : kCases) {
    for (const Statistics statistics : {Statistics::batch, Statistics::running}) {
      for (const Skip skip : {Skip::none, Skip::identity, Skip::projection}) {
        INFO(layout.side, " ", name_of(dtype), " statistics ", static_cast<int>(statistics), " skip ",
             static_cast<int>(skip));
        check_op(
            runtime, random_inputs(layout, dtype),
            [&](const Tensors& in) { return apply(in, layout, statistics, skip); },
            [&](const Arrays& in) { return reference(in, layout, statistics, skip); });
      }
    }
  }
}

FP32_AND_BF16_TEST_CASE("BatchNorm adds the two gradients of an output that is used twice") {
  Runtime runtime = runtime_in_each_form();
  const Case& layout = kCases[1];
  for (const Skip skip : {Skip::none, Skip::identity, Skip::projection}) {
    check_op(
        runtime, random_inputs(layout, dtype),
        [&](const Tensors& in) { return used_twice(apply(in, layout, Statistics::batch, skip)); },
        [&](const Arrays& in) { return used_twice(reference(in, layout, Statistics::batch, skip)); });
  }
}

FP32_AND_BF16_TEST_CASE("running statistics take one update per group, in order, and none when they are used") {
  Runtime runtime = runtime_in_each_form();
  for (const Case& layout : kCases) {
    for (const Statistics statistics : {Statistics::batch, Statistics::running}) {
      const Arrays inputs = random_inputs(layout, dtype);
      std::vector<Buffer> buffers;
      Tensors tensors;
      Step& step = runtime.executor().begin();
      for (const Array& input : inputs)
        tensors.push_back(step.tensor(buffers.emplace_back(input.upload(runtime.device()))));
      apply(tensors, layout, statistics, Skip::projection);
      runtime.executor().submit();
      for (const size_t first : {0, 4}) {
        CHECK(relative_error(values_of(buffers[first + 3]),
                             reference_batch_norm(inputs, first, layout, statistics).running) <= 1e-5);
      }
    }
  }
}

FP32_AND_BF16_TEST_CASE("BatchNorm is right and repeats bit for bit over the largest cluster, and over many chunks") {
  const Case clustered{{5, 5, 3}, 29, 16}, chunked{{17}, 32, 16};
  REQUIRE(grid_for(kernels::BatchNormForward{shape_of(clustered, dtype)}).chunks == kernels::kLargestCluster);
  REQUIRE(grid_for(kernels::BatchNormForward{shape_of(chunked, dtype)}).chunks > kernels::kTwoKernelBlock.pixels());
  Runtime runtime = runtime_in_each_form();
  for (const Case& layout : {clustered, chunked}) {
    const Arrays inputs = random_inputs(layout, dtype);
    const std::vector<Values> got = all_results(runtime, inputs, layout, Skip::none);
    CHECK((all_results(runtime, inputs, layout, Skip::none) == got));

    CHECK(relative_error(got[0], reference(inputs, layout, Statistics::batch, Skip::none)) <= tolerance_for(dtype));
    Values dy = got[0];  // as the backward pass got it, rounding included
    for (double& value : dy) value *= 2;
    const auto want = reference_layer(inputs, 0, layout, Statistics::batch).backward(dy);
    CHECK(relative_error(got[1], want.dx) <= tolerance_for(dtype));
    CHECK(relative_error(got[2], want.dweight) <= tolerance_for(dtype));
    CHECK(relative_error(got[3], want.dbias) <= tolerance_for(dtype));
  }
}

#ifdef HOLDFAST_CUDA_ON_CPU
FP32_AND_BF16_TEST_CASE("BatchNorm gives the same bits with less shared memory, and runs on a card with no clusters") {
  cuda_on_cpu::Machine& card = cuda_on_cpu::machine();
  const cuda_on_cpu::Machine usual = card;
  const Case& layout = kCases[2];
  const Arrays inputs = random_inputs(layout, dtype);
  for (const Skip skip : {Skip::none, Skip::identity, Skip::projection}) {
    const auto results_with = [&](int shared_bytes, int largest_cluster) {
      card.shared_bytes_per_block = shared_bytes;
      card.largest_cluster = largest_cluster;
      Runtime runtime = isolating_runtime();
      return all_results(runtime, inputs, layout, skip);
    };
    const std::vector<Values> alone = results_with(usual.shared_bytes_per_block, 1);
    const std::vector<Values> none_held = results_with(0, usual.largest_cluster);
    const std::vector<Values> some_held = results_with(24 << 10, usual.largest_cluster);
    const std::vector<Values> want = results_with(usual.shared_bytes_per_block, usual.largest_cluster);
    CHECK((none_held == want && some_held == want));
    for (size_t i = 0; i < want.size(); ++i) CHECK(relative_error(alone[i], want[i]) <= tolerance_for(dtype));
  }
}
#endif

TEST_CASE("every BatchNorm of the DARE step at 32x32 is one launch, or two with the switch off, and one wave") {
  for (int stage = 0; stage < 4; ++stage) {
    for (const bool single_kernel : {true, false}) {
      const auto shape = shape_of({{32, 32, 32}, 32 >> stage, 64 << stage}, DType::bf16, single_kernel);
      CHECK(launches(kernels::BatchNormForward{shape}) == (single_kernel ? 1 : 2));
      CHECK(launches(kernels::BatchNormBackward{shape}) == (single_kernel ? 1 : 2));
      const kernels::BatchNormGrid grid = grid_for(kernels::BatchNormForward{shape});
      CHECK(3 * grid.slabs * grid.chunks <= (single_kernel ? 132 : 2 * 132));
    }
  }
  CHECK(launches(kernels::BatchNormForward{shape_of({{32, 32, 32}, 64, 64}, DType::bf16)}) == 2);
}

TEST_CASE("the variance survives a mean a thousand times the spread") {
  Runtime runtime = runtime_in_each_form();
  const Case& layout = kCases[2];
  const Arrays inputs = random_inputs(layout, DType::f32, 999, 1001);
  const auto got = evaluate(
      runtime, inputs, [&](const Tensors& in) { return Tensors{apply(in, layout, Statistics::batch, Skip::none)}; });
  CHECK(relative_error(got[0], reference(inputs, layout, Statistics::batch, Skip::none)) <= 1e-3);
}

FP32_AND_BF16_TEST_CASE("ReLU and max-pool let a NaN of either sign through") {
  Runtime runtime = runtime_in_each_form();
  Arrays inputs = random_inputs(kCases[1], dtype);
  inputs[0].values[0] = NAN;
  inputs[0].values[1] = -NAN;
  const auto got = evaluate(runtime, inputs, [&](const Tensors& in) {
    return Tensors{max_pool(apply(in, kCases[1], Statistics::running, Skip::none))};
  });
  CHECK((std::isnan(got[0][0]) && std::isnan(got[0][1]) && !std::isnan(got[0][2])));
}

}  // namespace holdfast::testing

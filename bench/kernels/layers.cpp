// A network's layers: each pass of a convolution, BatchNorm with its ReLU, the poolings and the heads' product.
#include "bench/reference/layers.h"

#include <cmath>

#include "bench/kernels/problem.h"
#include "engine/ops/image.h"
#include "engine/ops/math.h"
#include "kernels/base/error.h"

namespace holdfast::bench {
namespace {

using kernels::ConvolutionPass;

int padded_channels(const Point& at, const char* axis) {
  if (at[axis] % at.device.channel_multiple != 0) {
    fail(ErrorKind::usage, "--{} must be a multiple of {} on this device", axis, at.device.channel_multiple);
  }
  return at[axis];
}

Shape map_shape(const Point& at) { return {at["batch"], at["size"], at["size"], padded_channels(at, "channels")}; }

// Three channels mean images, which the device may pad.
template <ConvolutionPass kPass>
Problem convolution_problem(Point& at) {
  if (at["filter"] % 2 == 0 || at["stride"] > 2) fail(ErrorKind::usage, "--filter must be odd, and --stride 1 or 2");
  const bool reads_images = at["channels"] == 3;
  if (reads_images && kPass == ConvolutionPass::data_gradient) fail(ErrorKind::usage, "images take no gradient");
  const int channels = reads_images ? at.device.image_channels : padded_channels(at, "channels");
  const kernels::ConvolutionShape shape{
      at["batch"],  at["size"],   at["size"], channels, padded_channels(at, "filters"),
      at["filter"], at["stride"], at.dtype};
  const std::array<Output, 3> operands{
      {{{shape.batch, shape.height, shape.width, channels}, at.dtype},
       {{shape.out_channels, shape.kernel, shape.kernel, channels}, filter_dtype(at.device, at.dtype)},
       {{shape.batch, shape.out_height(), shape.out_width(), shape.out_channels}, at.dtype}}};
  constexpr int kResult = kPass == ConvolutionPass::forward ? 2 : kPass == ConvolutionPass::data_gradient ? 0 : 1;

  Problem problem{.outputs = {operands[kResult]},
                  .flops = 2.0 * static_cast<double>(shape.y_size()) * shape.patch_size()};
  for (int i = 0; i < 3; ++i) {
    if (i != kResult) problem.inputs.emplace_back(at.uniform(operands[i].shape, at.dtype)).dtype = operands[i].dtype;
  }
  problem.describe = [=](Tensors in, std::string_view) {
    in.insert(in.begin() + kResult, in[0].step().temporary(operands[kResult].shape, operands[kResult].dtype));
    const Tensor y = convolution(in[0], in[1], shape.stride);
    return kPass == ConvolutionPass::forward ? Tensors{y} : pull_back(y, in[2], {in[kResult]});
  };
  problem.reference = [=](const Inputs& in) {
    return std::vector<Expected>{{reference::convolution({shape, kPass}, in[0].values, in[1].values)}};
  };
  return problem;
}

reference::BatchNorm exact_batch_norm(const Inputs& in, Statistics statistics) {
  reference::BatchNorm layer{in[0].values, in[1].values, in[2].values, in[3].values};
  if (statistics == Statistics::batch) layer.groups = {in[0].shape.size() / in[0].shape[3]};
  return layer;
}

template <Statistics kStatistics>
Problem batch_norm_problem(Point& at) {
  const Shape map = map_shape(at);
  if (map.size() == map[3]) fail(ErrorKind::usage, "BatchNorm needs two values per channel");
  return {.inputs = {at.uniform(map, at.dtype), at.uniform({map[3]}, DType::f32), at.uniform({map[3]}, DType::f32),
                     at.uniform({2, map[3]}, DType::f32, 0.5, 1.5)},
          .outputs = {{map, at.dtype}},
          .describe =
              [](const Tensors& in, std::string_view) {
                const kernels::Groups one_group{{{static_cast<int>(in[0].rows()), 1}}};
                return Tensors{batch_norm_relu(kStatistics, one_group, {in[0], in[1], in[2], in[3]})};
              },
          .reference =
              [](const Inputs& in) {
                Values y = exact_batch_norm(in, kStatistics).forward().y;
                for (double& value : y) value = std::max(value, 0.0);
                return std::vector<Expected>{{y}};
              }};
}

// Adds the backward pass to a layer's problem: dy is the last input, and the gradients of the first few follow y.
Problem with_backward(Problem forward, Input dy, int gradients,
                      const std::function<std::vector<Values>(const Inputs&)>& exact_gradients) {
  forward.inputs.push_back(std::move(dy));
  for (int i = 0; i < gradients; ++i) forward.outputs.push_back({forward.inputs[i].shape, forward.inputs[i].dtype});
  forward.describe = [=, layer = forward.describe](const Tensors& in, std::string_view implementation) {
    const Tensor y = layer(in, implementation)[0];
    Tensors results = pull_back(y, in.back(), {in.begin(), in.begin() + gradients});
    results.insert(results.begin(), y);
    return results;
  };
  forward.reference = [=, layer = forward.reference](const Inputs& in) {
    std::vector<Expected> expected = layer(in);
    for (Values& gradient : exact_gradients(in)) expected.push_back({std::move(gradient)});
    return expected;
  };
  return forward;
}

Problem batch_norm_backward_problem(Point& at) {
  Problem forward = batch_norm_problem<Statistics::batch>(at);
  Input dy = at.uniform(map_shape(at), at.dtype);
  const Values y = exact_batch_norm(forward.inputs, Statistics::batch).forward().y;
  for (size_t i = 0; i < y.size(); ++i) {
    if (std::abs(y[i]) < 1e-3) dy.values[i] = 0;  // at ReLU's kink, rounding decides the gradient
  }
  return with_backward(std::move(forward), std::move(dy), 3, [y](const Inputs& in) {
    Values passed = in.back().values;
    for (size_t i = 0; i < y.size(); ++i) passed[i] *= y[i] > 0 ? 1 : 0;
    const auto [dx, dweight, dbias] = exact_batch_norm(in, Statistics::batch).backward(passed);
    return std::vector{dx, dweight, dbias};
  });
}

Problem pooling_problem(Point& at, const Output& y, Tensor (*pool)(const Tensor&),
                        Values (*exact)(const Shape&, const Values&)) {
  return {.inputs = {at.uniform(map_shape(at), at.dtype)},
          .outputs = {y},
          .describe = [=](const Tensors& in, std::string_view) { return Tensors{pool(in[0])}; },
          .reference = [=](const Inputs& in) { return std::vector<Expected>{{exact(in[0].shape, in[0].values)}}; }};
}

Problem max_pool_problem(Point& at) {
  const int side = ceil_div(at["size"], 2);
  return pooling_problem(at, {{at["batch"], side, side, at["channels"]}, at.dtype}, max_pool, reference::max_pool);
}

Problem max_pool_backward_problem(Point& at) {
  const Problem forward = max_pool_problem(at);
  return with_backward(forward, at.uniform(forward.outputs[0].shape, at.dtype), 1, [](const Inputs& in) {
    const std::vector<int64_t> winners = reference::max_pool_winners(in[0].shape, in[0].values);
    Values dx(in[0].values.size());
    for (size_t i = 0; i < winners.size(); ++i) dx[winners[i]] += in[1].values[i];
    return std::vector<Values>{dx};
  });
}

Problem mean_pool_problem(Point& at) {
  return pooling_problem(at, {{at["batch"], at["channels"]}, DType::f32}, mean_pool, reference::mean_pool);
}

Problem mean_pool_backward_problem(Point& at) {
  const Problem forward = mean_pool_problem(at);
  return with_backward(forward, at.uniform(forward.outputs[0].shape, DType::f32), 1, [](const Inputs& in) {
    const Shape& map = in[0].shape;
    Values dx(map.size());
    for (int64_t i = 0; i < map.size(); ++i) {
      dx[i] = in[1].values[i / map.row_size() * map[3] + i % map[3]] / static_cast<double>(map[1] * map[2]);
    }
    return std::vector<Values>{dx};
  });
}

// A head's product is a 1x1 convolution of a 1x1 map.
Problem matmul_problem(Point& at) {
  const kernels::ConvolutionShape shape{at["batch"], 1, 1, at["channels"], at["dim"], 1, 1, DType::f32};
  return {.inputs = {at.uniform({shape.batch, shape.in_channels}, DType::f32),
                     at.uniform({shape.out_channels, shape.in_channels}, DType::f32)},
          .outputs = {{{shape.batch, shape.out_channels}, DType::f32}},
          .flops = 2.0 * static_cast<double>(shape.y_size()) * shape.in_channels,
          .describe = [](const Tensors& in, std::string_view) { return Tensors{matmul(in[0], in[1], {.b = true})}; },
          .reference =
              [=](const Inputs& in) {
                return std::vector<Expected>{
                    {reference::convolution({shape, ConvolutionPass::forward}, in[0].values, in[1].values)}};
              }};
}

}  // namespace

std::vector<Benchmark> layer_benchmarks() {
  const std::vector<Axis> map{{"batch", {32}}, {"size", {32}}, {"channels", {64}}};
  std::vector<Axis> filtered = map;
  filtered.insert(filtered.end(), {{"filters", {64}}, {"filter", {3}}, {"stride", {1}}});
  return {{"convolution", filtered, convolution_problem<ConvolutionPass::forward>},
          {"convolution-data-gradient", filtered, convolution_problem<ConvolutionPass::data_gradient>},
          {"convolution-weight-gradient", filtered, convolution_problem<ConvolutionPass::weight_gradient>},
          {"batch-norm", map, batch_norm_problem<Statistics::batch>},
          {"batch-norm-and-backward", map, batch_norm_backward_problem},
          {"batch-norm-evaluation", map, batch_norm_problem<Statistics::running>},
          {"max-pool", map, max_pool_problem},
          {"max-pool-and-backward", map, max_pool_backward_problem},
          {"mean-pool", map, mean_pool_problem},
          {"mean-pool-and-backward", map, mean_pool_backward_problem},
          {.name = "matmul",
           .axes = {{"batch", {32}}, {"channels", {512}}, {"dim", {100}}},
           .make = matmul_problem,
           .has_bf16 = false}};
}

}  // namespace holdfast::bench

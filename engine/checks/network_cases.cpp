// What a training step and a prediction are made of.
#include "engine/checks/cases.h"
#include "engine/core/emit.h"
#include "engine/ops/folded.h"
#include "engine/ops/image.h"
#include "engine/ops/losses.h"
#include "engine/ops/math.h"
#include "engine/optim/ema.h"
#include "kernels/image/augment.h"
#include "kernels/image/sobel.h"
#include "kernels/optim/update.h"

namespace holdfast::checks {
namespace {

using Cases = std::vector<OpCase>;
using kernels::Skip;

// In fp32, but with values that every storage type holds exactly: so all devices convolve the same numbers.
Array random_filters(int64_t filters, int64_t side, int64_t channels) {
  Array array = Array::random({filters, side, side, channels}, DType::bf16);
  array.dtype = DType::f32;
  return array;
}

Tensor as_filters_for(const Tensor& x, const Tensor& filters) {
  return cast(filters, filter_dtype(x.step().device(), x.dtype()));
}

OpCase convolution_case(const Shape& map, DType dtype, int side, int stride) {
  return {fmt::format("convolution {0}x{0} with stride {1}", side, stride),
          {Array::random(map, dtype), random_filters(2 * kChannels, side, map[3])},
          [=](const Tensors& in) { return convolution(in[0], as_filters_for(in[0], in[1]), stride); }};
}

// As in a block with a projection, the second data gradient may add to the first.
OpCase two_convolutions_case(const Shape& map, DType dtype) {
  return {
      "two convolutions of one map",
      {Array::random(map, dtype), random_filters(2 * kChannels, 3, map[3]), random_filters(2 * kChannels, 1, map[3])},
      [](const Tensors& in) {
        return concat(
            {convolution(in[0], as_filters_for(in[0], in[1]), 2), convolution(in[0], as_filters_for(in[0], in[2]), 2)});
      }};
}

// The inputs are x, weight, bias and running statistics, for each of two branches.
OpCase batch_norm_case(DType dtype, const kernels::Groups& groups, int side, Statistics statistics, Skip skip) {
  const Shape map{groups.rows(groups.count()).end, side, side, kChannels};
  Arrays inputs;
  for (int branch = 0; branch < (skip == Skip::none ? 1 : 2); ++branch) {
    inputs.insert(inputs.end(),
                  {Array::random(map, dtype, -1, 2), Array::random({kChannels}), Array::random({kChannels}),
                   Array::random({2, kChannels}, DType::f32, 0.5, 1.5).as_constant()});
  }
  if (skip == Skip::identity) inputs.resize(5);
  return {"batch_norm_relu", inputs, [=](const Tensors& in) {
            const Normalized second = skip == Skip::none       ? Normalized{}
                                      : skip == Skip::identity ? Normalized{in[4]}
                                                               : Normalized{in[4], in[5], in[6], in[7]};
            const Tensor y = batch_norm_relu(statistics, groups, {in[0], in[1], in[2], in[3]}, second);
            return skip == Skip::none ? y : used_twice(y);
          }};
}

// With no gradients: its result is the input that the op overwrites.
OpCase in_place(OpCase op, size_t overwritten) {
  for (Array& input : op.inputs) input.constant = true;
  op.describe = [overwritten, describe = op.describe](Tensors in) {
    const Tensor copy = in[0].step().temporary_like(in[overwritten]);
    assign(copy, in[overwritten]);
    in[overwritten] = copy;
    describe(in);
    return copy;
  };
  return op;
}

void add_updates(Cases& cases, DType dtype) {
  const Arrays inputs{Array::random({101}), Array::random({101}), Array::random({101}, dtype),
                      Array::random({101}, DType::f32, 0.1, 1)};
  // Two groups, which meet inside a pack.
  const auto groups_in = [](Step& step) {
    return step.input<kernels::GroupScalars>(2, [](int64_t i) {
      return i == 0 ? kernels::GroupScalars{43, 0.25f, 2, 3} : kernels::GroupScalars{101, 0, 1.5f, 2};
    });
  };
  const OpCase sgd{"the SGD update", inputs, [=](const Tensors& in) {
                     Step& step = in[0].step();
                     const Tensor copy = step.temporary(in[0].shape(), DType::bf16);
                     emit(step, kernels::SgdUpdate{.count = in[0].size(),
                                                   .momentum = 0.9f,
                                                   .gradient_dtype = in[2].dtype(),
                                                   .rate = step.scalar(0.5).in(),
                                                   .gradient = in[2].in(),
                                                   .velocity = in[1].out(),
                                                   .parameters = in[0].out(),
                                                   .groups = {0, groups_in(step).in()},
                                                   .bf16_copy = copy.out()});
                     return copy;
                   }};
  const OpCase adamw{"the AdamW update", inputs, [=](const Tensors& in) {
                       Step& step = in[0].step();
                       const Tensor copy = step.temporary(in[0].shape(), DType::bf16);
                       emit(step, kernels::AdamWUpdate{.count = in[0].size(),
                                                       .share1 = 0.1f,
                                                       .gradient_dtype = in[2].dtype(),
                                                       .rate = step.scalar(0.5).in(),
                                                       .gradient = in[2].in(),
                                                       .mean = in[1].out(),
                                                       .mean_square = in[3].out(),
                                                       .parameters = in[0].out(),
                                                       .groups = {0, groups_in(step).in()},
                                                       .bf16_copy = copy.out()});
                       return copy;
                     }};
  for (const OpCase& update : {sgd, adamw}) {
    cases.push_back(in_place(update, 0));
    cases.push_back(in_place(update, 1));
    cases.push_back({.name = "the bf16 copy from " + update.name,
                     .inputs = cases.back().inputs,
                     .describe = update.describe,
                     .slack = 4 * kBf16Rounding});  // the two sides may round apart
  }
  cases.push_back(in_place(adamw, 3));
  cases.push_back(
      in_place({"ema_update", inputs, [](const Tensors& in) { return ema_update(in[0], in[1], 0.75), Tensor(); }}, 0));
}

// The three colours of each pixel, without the channels that a device pads them with.
Tensor augmented(const Tensor& pixels, const kernels::View& view, bool jitters, DType dtype) {
  Step& step = pixels.step();
  const auto count = static_cast<int>(pixels.rows()), side = static_cast<int>(pixels.shape()[1]);
  const int channels = step.device().image_channels;
  const Tensor rows = step.input<int32_t>(count, [&](int64_t i) { return count - 1 - i; });
  const Tensor views = step.input<kernels::View>(count, [&](int64_t) { return view; });
  const Tensor images = step.temporary({int64_t{count} * side * side * channels, 1}, dtype);
  const Tensor greys = jitters ? step.temporary({count}) : Tensor();
  const auto source = [&] { return kernels::ImageRows{count, side, side, pixels.in(), rows.in(), views.in()}; };
  if (jitters) emit(step, kernels::MeanGrey{source(), greys.out()});
  emit(step, kernels::Augment{source(), greys.in(), jitters ? 0.1f : 0, {}, channels, dtype, images.out()});
  return take_rows(images, step.input<int32_t>(pixels.size(), [&](int64_t i) { return i / 3 * channels + i % 3; }));
}

Tensor edges_of(const Tensor& pixels) {
  using kernels::Resample;
  Step& step = pixels.step();
  const auto count = static_cast<int>(pixels.rows()), side = static_cast<int>(pixels.shape()[1]);
  const Tensor grey = step.temporary({count, side, side}, DType::u8), edges = step.temporary_like(grey);
  const Tensor result = step.temporary_like(pixels);
  const Tensor taps = step.input<Resample::Taps>(side, [](int64_t i) {
    constexpr int kQuarter = 1 << (Resample::kFractionBits - 2);
    return Resample::Taps{static_cast<int32_t>(i / 2), 2, {kQuarter, 3 * kQuarter}};
  });
  emit(step, kernels::BlurredGrey{{count, side, side, pixels.in(), grey.out()}});
  emit(step, kernels::SobelMagnitude{{count, side, side, grey.in(), edges.out()}});
  emit(step, Resample{count, side, side, side, 1, 3, static_cast<const Resample::Taps*>(taps.in()), edges.in(), nullptr,
                      result.out()});
  return result;
}

void add_augmentations(Cases& cases, DType dtype) {
  Array pixels = Array::random_indices(3 * 7 * 7 * 3, 256);
  pixels = {{3, 7, 7, 3}, pixels.values, DType::u8, true};
  cases.push_back({"crop and flip", {pixels}, [=](const Tensors& in) {
                     return augmented(in[0], {.shift_x = 2, .shift_y = -1, .mirrored = true}, false, dtype);
                   }});
  // Each of four changes may round to the next level, and those after it can nearly double that.
  constexpr kernels::View kJitter{
      .brightness = 0.8f, .contrast = 0.7f, .saturation = 0.6f, .hue = 0.2f, .noise_key = 1};
  cases.push_back({.name = "colour jitter",
                   .inputs = {pixels},
                   .describe = [=](const Tensors& in) { return augmented(in[0], kJitter, true, dtype); },
                   .slack = 8.0 / 255});
  cases.push_back(
      {"the shape filter", {pixels}, [=](const Tensors& in) { return augmented(edges_of(in[0]), {}, false, dtype); }});
}

}  // namespace

std::vector<OpCase> loss_cases(DType dtype) {
  numbers() = Random(0, "losses");
  Cases cases;
  const auto add = [&](const char* name, int64_t rows, const Array& second, const Op& describe) {
    cases.push_back({name, {Array::random({rows, 20}, dtype, -4, 4), second}, describe});
  };
  const Array target = Array::random({9, 20}, dtype, -4, 4).as_constant();
  add("cross_entropy", 9, Array::random_indices(9, 20), [](const Tensors& in) { return cross_entropy(in[0], in[1]); });
  add("logit_kl", 9, target, [](const Tensors& in) { return logit_kl(in[0], in[1], 2); });
  add("logit_mse", 9, target, [](const Tensors& in) { return logit_mse(in[0], in[1]); });
  add("logit_row_norm", 9, target, [](const Tensors& in) { return logit_row_norm(in[0], in[1]); });
  cases.push_back({"cross_entropy over several blocks",
                   {Array::random({19, 140}, dtype, -4, 4), Array::random_indices(19, 140)},
                   cases.front().describe});
  for (const PairForm form : {PairForm::tiled, PairForm::small}) {
    add("supcon", 19, Array::random_indices(19, 3),
        [=](const Tensors& in) { return supcon(in[0], in[1], 0.5, 1, form); });
    add("discrepancy", 19, Array::random({19, 20}, dtype, -4, 4),
        [=](const Tensors& in) { return discrepancy(in[0], in[1], form); });
  }
  return cases;
}

std::vector<OpCase> batch_norm_cases(DType dtype) {
  numbers() = Random(0, "batch norm");
  Cases cases;
  const kernels::Groups uneven{{{2, 2}, {1, 1}}}, large{{{9, 1}}};
  for (const Skip skip : {Skip::none, Skip::identity, Skip::projection}) {
    for (const Statistics statistics : {Statistics::batch, Statistics::running})
      cases.push_back(batch_norm_case(dtype, uneven, 5, statistics, skip));
  }
  cases.push_back(in_place(batch_norm_case(dtype, uneven, 5, Statistics::batch, Skip::projection), 7));
  // A group that no single block of a GPU can hold.
  cases.push_back(batch_norm_case(dtype, large, 24, Statistics::batch, Skip::identity));
  return cases;
}

OpCase mean_pool_case(DType dtype) {
  return {"mean_pool", {Array::random({kRows, kSide, kSide, kChannels}, dtype)}, [](const Tensors& in) {
            return mean_pool(in[0]);
          }};
}

OpCase folded_convolution_case(DType dtype) {
  constexpr int kWide = 2 * kChannels;
  const Shape map{kRows, kSide / 2, kSide / 2, kWide};
  return {"folded_convolution",
          {Array::random(map, dtype).as_constant(), random_filters(kWide, 3, kWide).as_constant(),
           Array::random({kWide}).as_constant(), Array::random(map, dtype).as_constant()},
          [](const Tensors& in) {
            Step& step = in[0].step();
            const kernels::FilterLayout layout = filter_layout(step.device(), in[0].dtype(), kWide, 3);
            const int64_t size = in[1].size();
            const Tensor order = step.reserve_input({size}, DType::i32);
            const std::span sources = step.host_values<int32_t>(order);
            for (int i = 0; i < size; ++i) sources[layout.at(i / kWide / 9, i / kWide % 9, i % kWide)] = i;
            const Tensor filters = as_filters_for(in[0], take_rows(in[1].reshape({size, 1}), order).reshape({size}));
            return folded_convolution(in[0], {filters, in[2], 3, 1}, Activation::relu, in[3]);
          }};
}

std::vector<OpCase> network_cases(DType dtype) {
  numbers() = Random(0, "network");
  const Shape map{kRows, kSide, kSide, kChannels}, halved{kRows, kSide / 2, kSide / 2, 2 * kChannels};
  Cases cases{convolution_case(halved, dtype, 3, 1),
              convolution_case(map, dtype, 3, 2),
              convolution_case(map, dtype, 1, 2),
              two_convolutions_case(map, dtype),
              folded_convolution_case(dtype),
              {"max_pool", {Array::random(map, dtype)}, [](const Tensors& in) { return used_twice(max_pool(in[0])); }},
              mean_pool_case(dtype)};
  add_updates(cases, dtype);
  add_augmentations(cases, dtype);
  return cases;
}

}  // namespace holdfast::checks

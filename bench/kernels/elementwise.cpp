// What passes once over images or over flat parameters: augmentation, SGD, the moving average and the cast.
#include <cmath>

#include "bench/kernels/problem.h"
#include "engine/core/emit.h"
#include "engine/ops/math.h"
#include "engine/optim/ema.h"
#include "kernels/image/augment.h"
#include "kernels/optim/update.h"

namespace holdfast::bench {
namespace {

using kernels::View;

constexpr float kMomentum = 0.9f, kRate = 0.125f, kDecay = 0.75f;

// Shifts and mirrors; or colour changes, far larger than training's so that a wrong one shows.
View view_of(int64_t image, bool jitters) {
  const auto turn = static_cast<float>(image % 5) / 5;
  if (jitters) return {.brightness = 0.7f + turn / 2, .contrast = 1.1f - turn / 2, .saturation = 0.5f + turn / 2};
  return {static_cast<int8_t>(image % 9 - 4), static_cast<int8_t>(image / 2 % 9 - 4), image % 2 == 1};
}

// rgb[pixels, 3], on the scale 0..255.
void recolour(Values& rgb, const View& view) {
  const auto grey = [&](size_t i) { return 0.299 * rgb[i] + 0.587 * rgb[i + 1] + 0.114 * rgb[i + 2]; };
  const auto scale_around = [&](const auto& centre_of, double factor) {
    for (size_t i = 0; i < rgb.size(); i += 3) {
      const double centre = centre_of(i);
      for (size_t c = i; c < i + 3; ++c)
        rgb[c] = std::rint(std::clamp(centre + factor * (rgb[c] - centre), 0.0, 255.0));
    }
  };
  scale_around([](size_t) { return 0.0; }, view.brightness);
  double mean = 0;
  for (size_t i = 0; i < rgb.size(); i += 3) mean += 3 * grey(i) / static_cast<double>(rgb.size());
  scale_around([&](size_t) { return mean; }, view.contrast);
  scale_around(grey, view.saturation);
}

Values exact_images(const Input& pixels, int64_t channels, bool jitters) {
  const int64_t side = pixels.shape[1], bytes = pixels.shape.row_size();
  Values images(pixels.shape.size() / 3 * channels);
  for (int64_t image = 0; image < pixels.shape[0]; ++image) {
    const View view = view_of(image, jitters);
    Values rgb(pixels.values.begin() + image * bytes, pixels.values.begin() + (image + 1) * bytes);
    recolour(rgb, view);
    for (int64_t pixel = 0; pixel < side * side; ++pixel) {
      const int64_t x = (view.mirrored ? side - 1 - pixel % side : pixel % side) + view.shift_x;
      const int64_t y = pixel / side + view.shift_y;
      if (x < 0 || x >= side || y < 0 || y >= side) continue;
      for (int c = 0; c < 3; ++c)
        images[(image * side * side + pixel) * channels + c] = rgb[(y * side + x) * 3 + c] / 255;
    }
  }
  return images;
}

template <bool kJitters>
Problem augment_problem(Point& at) {
  const int count = at["batch"], side = at["size"], channels = at.device.image_channels;
  const Output output{{count, side, side, channels}, at.dtype};
  const auto describe = [=](const Tensors& in, std::string_view) {
    Step& step = in[0].step();
    const Tensor rows = step.input<int32_t>(count, [](int64_t i) { return static_cast<int32_t>(i); });
    const Tensor views = step.input<View>(count, [](int64_t i) { return view_of(i, kJitters); });
    const Tensor images = step.temporary(output.shape, output.dtype);
    const Tensor greys = kJitters ? step.temporary({count}) : Tensor();
    const auto source = [&] { return kernels::ImageRows{count, side, side, in[0].in(), rows.in(), views.in()}; };
    if (kJitters) emit(step, kernels::MeanGrey{source(), greys.out()});
    emit(step, kernels::Augment{source(), greys.in(), kJitters ? 0.001f : 0, {}, channels, output.dtype, images.out()});
    return Tensors{images};
  };
  return {
      .inputs = {at.whole_numbers({count, side, side, 3}, DType::u8, 256)},
      .outputs = {output},
      .tolerance = kJitters ? 0.02 : 0,  // six deviations of noise, and a level at each of three roundings
      .describe = describe,
      .reference = [=](const Inputs& in) { return std::vector<Expected>{{exact_images(in[0], channels, kJitters)}}; }};
}

// Inputs: parameters, velocity, and the gradient, which alone has the dtype.
Problem sgd_problem(Point& at) {
  const Shape flat{at["count"]};
  const auto describe = [](const Tensors& in, std::string_view) {
    const Tensor rate = in[0].step().scalar(kRate);
    emit(rate.step(),
         kernels::SgdUpdate{in[0].size(), kMomentum, in[2].dtype(), rate.in(), in[2].in(), in[1].out(), in[0].out()});
    return Tensors{};
  };
  const auto exact = [](const Inputs& in) {
    Values p = in[0].values, v = in[1].values;
    for (size_t i = 0; i < p.size(); ++i) p[i] -= kRate * (v[i] = kMomentum * v[i] + in[2].values[i]);
    return std::vector<Expected>{{p}, {v}};
  };
  return {.inputs = {at.uniform(flat, DType::f32), at.uniform(flat, DType::f32), at.uniform(flat, at.dtype)},
          .outputs = {{flat, DType::f32, 0}, {flat, DType::f32, 1}},
          .describe = describe,
          .reference = exact};
}

Problem moving_average_problem(Point& at) {
  const Shape flat{at["count"]};
  const auto exact = [](const Inputs& in) {
    Values average = in[0].values;
    for (size_t i = 0; i < average.size(); ++i) average[i] = kDecay * average[i] + (1 - kDecay) * in[1].values[i];
    return std::vector<Expected>{{average}};
  };
  return {.inputs = {at.uniform(flat, DType::f32), at.uniform(flat, DType::f32)},
          .outputs = {{flat, DType::f32, 0}},
          .describe = [](const Tensors& in, std::string_view) { return ema_update(in[0], in[1], kDecay), Tensors{}; },
          .reference = exact};
}

// From fp32 to the dtype.
Problem cast_problem(Point& at) {
  const Output output{{at["count"]}, at.dtype};
  const auto describe = [=](const Tensors& in, std::string_view) {
    const Tensor copy = in[0].step().temporary(output.shape, output.dtype);
    assign(copy, in[0]);
    return Tensors{copy};
  };
  return {.inputs = {at.uniform(output.shape, DType::f32)},
          .outputs = {output},
          .describe = describe,
          .reference = [](const Inputs& in) { return std::vector<Expected>{{in[0].values}}; }};
}

}  // namespace

std::vector<Benchmark> elementwise_benchmarks() {
  const std::vector<Axis> images{{"batch", {32}}, {"size", {32}}}, resnet18{{"count", {11'200'000}}};
  return {{"crop-flip", images, augment_problem<false>},
          {"jitter", images, augment_problem<true>},
          {"sgd", resnet18, sgd_problem},
          {.name = "moving-average", .axes = resnet18, .make = moving_average_problem, .has_bf16 = false},
          {"cast", resnet18, cast_problem}};
}

}  // namespace holdfast::bench

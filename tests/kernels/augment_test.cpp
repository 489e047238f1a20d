#include <cmath>
#include <map>
#include <numeric>

#include "data/loader/image_pipeline.h"
#include "engine/core/emit.h"
#include "tests/support/check_op.h"

namespace holdfast::testing {
namespace {

using kernels::ColourChange;
using kernels::View;

// The RGB values of each image that the pipeline makes of `rows`, after checking that any padding is zero.
std::vector<Values> show(const Array& pixels, const std::vector<int32_t>& rows, Augmentation augmentation,
                         Normalize normalize = Normalize::none, DType dtype = DType::f32) {
  Runtime runtime = isolating_runtime();
  const ImagePipeline pipeline({static_cast<int>(pixels.shape[2]), static_cast<int>(pixels.shape[1])}, normalize,
                               dtype);
  const Values all = evaluate(runtime, {pixels}, [&](const Tensors& in) {
    const Batch batch{"batch", in[0],
                      in[0].step().input<int32_t>(std::ssize(rows), [&](int64_t i) { return rows[i]; })};
    const Tensor images = pipeline.allocate(in[0].step(), batch.size());
    pipeline.write(images, batch, augmentation, Random(1, "test"));
    return Tensors{images};
  })[0];
  std::vector<Values> images(rows.size());
  double padding = 0;
  for (size_t i = 0; i < all.size(); ++i) {
    if (i % runtime.device().info().image_channels < 3) {
      images[i / (all.size() / rows.size())].push_back(all[i]);
    } else {
      padding += std::abs(all[i]);
    }
  }
  CHECK(padding == 0);
  return images;
}

Array random_images(int count, int height, int width) {
  Array pixels = Array::random({count, height, width, 3}, DType::u8, 1, 256);
  for (double& value : pixels.values) value = std::floor(value);
  return pixels;
}

// Two pixels after one view's colour changes, on the scale 0..255.
Values recolour(const Values& two_pixels, const View& view) {
  Runtime runtime = isolating_runtime();
  const int channels = runtime.device().info().image_channels;
  const Values all =
      evaluate(runtime, {{{1, 1, 2, 3}, two_pixels, DType::u8}, {{1}, {0}, DType::i32}}, [&](const Tensors& in) {
        Step& step = in[0].step();
        const Tensor views = step.input<View>(1, [&](int64_t) { return view; }), mean = step.temporary({1}),
                     images = step.temporary({2, channels});
        const auto source = [&] { return kernels::ImageRows{1, 1, 2, in[0].in(), in[1].in(), views.in()}; };
        emit(step, kernels::MeanGrey{source(), mean.out()});
        emit(step, kernels::Augment{source(), mean.in(), 0, {}, channels, DType::f32, images.out()});
        return Tensors{images};
      })[0];
  Values rgb;
  for (int i = 0; i < 6; ++i) rgb.push_back(std::round(255 * all[i / 3 * channels + i % 3]));
  return rgb;
}

}  // namespace

FP32_AND_BF16_TEST_CASE("without augmentation, the chosen rows are scaled and normalised") {
  const Array pixels = random_images(4, 3, 5);
  const double mean[] = {0.4914, 0.4822, 0.4465}, deviation[] = {0.2470, 0.2435, 0.2615};
  const std::vector<int32_t> rows{2, 0, 2};
  const auto images = show(pixels, rows, Augmentation::none, Normalize::cifar, dtype);
  for (size_t i = 0; i < rows.size(); ++i) {
    Values want;
    for (int j = 0; j < 45; ++j) want.push_back((pixels[rows[i] * 45 + j] / 255 - mean[j % 3]) / deviation[j % 3]);
    CHECK(relative_error(images[i], want) <= tolerance_for(dtype));
  }
}

TEST_CASE("crop-flip shows each of the 81 crops of the black-padded image, mirrored or not, equally often") {
  constexpr int kHeight = 6, kWidth = 7, kShown = 3240;
  const Array pixels = random_images(1, kHeight, kWidth);
  std::map<Values, int> counts;
  for (int view = 0; view < 162; ++view) {
    Values image;
    for (int i = 0; i < kHeight * kWidth * 3; ++i) {
      const int column = i / 3 % kWidth, x = (view >= 81 ? kWidth - 1 - column : column) + view % 9 - 4,
                y = i / 3 / kWidth + view / 9 % 9 - 4;
      image.push_back(x < 0 || x >= kWidth || y < 0 || y >= kHeight ? 0 : pixels[(y * kWidth + x) * 3 + i % 3]);
    }
    counts[image] = 0;
  }
  for (Values image : show(pixels, std::vector<int32_t>(kShown), Augmentation::crop_flip)) {
    for (double& value : image) value = std::round(255 * value);
    ++counts[image];
  }
  REQUIRE(counts.size() == 162);
  double chi_squared = 0;
  for (const auto& [image, count] : counts) chi_squared += std::pow(count - 20, 2) / 20;
  CHECK(chi_squared < 222);  // the 99.9th percentile for 161 degrees of freedom
}

TEST_CASE("shift shows each crop of the image with its edges repeated, up to a sixteenth of a side, and no other") {
  constexpr int kHeight = 17, kWidth = 32;  // so by 1 and by 2
  const Array pixels = random_images(1, kHeight, kWidth);
  std::vector<Values> padded;
  for (auto line = pixels.values.begin(); line != pixels.values.end(); line += 3 * kWidth) {
    const auto end = line + 3 * kWidth;
    Values& wide = padded.emplace_back(line, end);
    for (int i = 0; i < 2; ++i) {
      wide.insert(wide.begin(), line, line + 3);
      wide.insert(wide.end(), end - 3, end);
    }
  }
  padded.insert(padded.begin(), Values(padded.front()));
  padded.push_back(padded.back());

  std::map<Values, int> counts;
  for (int view = 0; view < 15; ++view) {
    Values image;
    for (const Values& line : std::span(padded).subspan(view / 5, kHeight)) {
      std::copy_n(line.begin() + 3 * (view % 5), 3 * kWidth, std::back_inserter(image));
    }
    counts[image] = 0;
  }
  for (Values image : show(pixels, std::vector<int32_t>(300), Augmentation::shift)) {
    for (double& value : image) value = std::round(255 * value);
    ++counts[image];
  }
  REQUIRE(counts.size() == 15);
  for (const auto& named : counts) CHECK(std::abs(named.second - 20) < 16);
}

TEST_CASE("each colour change does what it does to an 8-bit image, in the view's order") {
  const Values pixels{200, 100, 50, 0, 40, 240};  // grey 124.2 and 50.84, mean 87.52
  CHECK(recolour(pixels, {}) == pixels);
  CHECK(recolour(pixels, {.brightness = 1.5}) == Values{255, 150, 75, 0, 60, 255});
  CHECK(recolour(pixels, {.contrast = 0.5}) == Values{144, 94, 69, 44, 64, 164});
  CHECK(recolour(pixels, {.saturation = 0}) == Values{124, 124, 124, 51, 51, 51});
  CHECK(recolour(pixels, {.hue = 1.0f / 3}) == Values{50, 200, 100, 240, 0, 40});
  CHECK(recolour(pixels, {.hue = -1.0f / 3}) == Values{100, 50, 200, 40, 240, 0});
  // Doubling clips first, to greys of 205.05 and 76.03; or it doubles the flat 88.
  CHECK(recolour(pixels, {.brightness = 2, .contrast = 0}) == Values(6, 141));
  CHECK(recolour(pixels, {.order = {ColourChange::contrast, ColourChange::hue, ColourChange::brightness,
                                    ColourChange::saturation},
                          .brightness = 2,
                          .contrast = 0}) == Values(6, 176));
}

TEST_CASE("jitter moves brightness by up to 1% and adds noise of 0.001") {
  const auto images =
      show({{1, 8, 8, 3}, Values(192, 200), DType::u8}, std::vector<int32_t>(100), Augmentation::jitter);
  std::map<double, int> levels;
  double squares = 0;
  for (const Values& image : images) {
    const double level = std::round(255 * std::accumulate(image.begin(), image.end(), 0.0) / 192);
    ++levels[level];
    for (const double value : image) squares += std::pow(value - level / 255, 2);
  }
  CHECK((levels.begin()->first == 198 && levels.rbegin()->first == 202));
  CHECK(std::abs(std::sqrt(squares / 19200) - 0.001) < 0.00003);
}

}  // namespace holdfast::testing

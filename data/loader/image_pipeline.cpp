#include "data/loader/image_pipeline.h"

#include "engine/core/emit.h"

namespace holdfast {
namespace {

constexpr int kPadding = 4, kSideOverShift = 16;
constexpr float kJitter = 0.01f, kNoise = 0.001f;

int8_t draw_shift(int most, Random& random) { return static_cast<int8_t>(random.below(2 * most + 1) - most); }

kernels::View draw_view(Augmentation augmentation, ImageSize size, Random& random) {
  kernels::View view;
  if (augmentation == Augmentation::crop || augmentation == Augmentation::crop_flip) {
    view.shift_x = draw_shift(kPadding, random);
    view.shift_y = draw_shift(kPadding, random);
    view.mirrored = augmentation == Augmentation::crop_flip && random.coin(0.5);
  } else if (augmentation == Augmentation::shift) {
    const auto most = [](int side) { return std::min(side / kSideOverShift, INT8_MAX); };
    view.shift_x = draw_shift(most(size.width), random);
    view.shift_y = draw_shift(most(size.height), random);
    view.repeats_edge = true;
  } else if (augmentation == Augmentation::jitter) {
    random.shuffle(std::span<kernels::ColourChange>(view.order));
    for (float* factor : {&view.brightness, &view.contrast, &view.saturation})
      *factor = random.uniform(1 - kJitter, 1 + kJitter);
    view.hue = random.uniform(-kJitter, kJitter);
    view.noise_key = random.bits64();
  }
  return view;
}

}  // namespace

kernels::Normalization constants_of(Normalize normalize) {
  if (normalize == Normalize::cifar) return {{0.4914f, 0.4822f, 0.4465f}, {0.2470f, 0.2435f, 0.2615f}};
  if (normalize == Normalize::inception) return {{0.5f, 0.5f, 0.5f}, {0.5f, 0.5f, 0.5f}};
  if (normalize == Normalize::imagenet) return {{0.485f, 0.456f, 0.406f}, {0.229f, 0.224f, 0.225f}};
  return {};
}

Tensor ImagePipeline::allocate(Step& step, int64_t rows) const {
  return step.temporary({rows, size_.height, size_.width, step.device().image_channels}, dtype_);
}

void ImagePipeline::write(const Tensor& images, const Batch& batch, Augmentation augmentation, Random random) const {
  if (batch.size() == 0) return;
  Step& step = images.step();
  images.require_shape("augment", images.shape().with_rows(batch.size()));
  batch.pixels.require_shape("augment", {batch.pixels.rows(), size_.height, size_.width, 3});
  const Tensor views =
      step.input<kernels::View>(batch.size(), [&](int64_t) { return draw_view(augmentation, size_, random); });
  const auto source = [&] {
    return kernels::ImageRows{
        static_cast<int>(batch.size()), size_.height, size_.width, batch.pixels.in(), batch.rows.in(), views.in()};
  };
  Tensor mean_grey;
  if (augmentation == Augmentation::jitter) {
    mean_grey = step.temporary({batch.size()});
    emit(step, kernels::MeanGrey{source(), mean_grey.out()});
  }
  emit(step, kernels::Augment{.source = source(),
                              .mean_grey = mean_grey.in(),
                              .noise = augmentation == Augmentation::jitter ? kNoise : 0,
                              .normalization = normalization_,
                              .channels = step.device().image_channels,
                              .dtype = dtype_,
                              .images = images.out()});
}

Tensor ImagePipeline::unaugmented(const Batch& batch) const {
  const Tensor images = allocate(batch.rows.step(), batch.size());
  write(images, batch, Augmentation::none, Random(0, "unused"));
  return images;
}

}  // namespace holdfast

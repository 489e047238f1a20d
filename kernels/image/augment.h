// From stored bytes to the network's input in one pass: gather rows, shift (pad and crop), mirror, jitter the colours,
// divide by 255, add noise, normalise, and pad the channels with zeros. The host draws every choice.
#pragma once

#include <cmath>

#include "kernels/base/kernel.h"
#include "kernels/base/philox.h"

namespace holdfast::kernels {

enum class ColourChange : uint8_t { brightness, contrast, saturation, hue };

// How one image is shown.
struct View {
  int8_t shift_x = 0, shift_y = 0;  // the crop's offset from the centred one
  bool mirrored = false;
  bool repeats_edge = false;  // where the shift leaves the image; otherwise that is black
  ColourChange order[4] = {ColourChange::brightness, ColourChange::contrast, ColourChange::saturation,
                           ColourChange::hue};
  float brightness = 1, contrast = 1, saturation = 1;  // factors
  float hue = 0;                                       // a shift, in turns
  uint64_t noise_key = 0;
};

// On the scale 0..255. Each change ends on whole numbers, as it would on an 8-bit image.
struct Colour {
  float rgb[3];

  HF_HD float grey() const { return 0.299f * rgb[0] + 0.587f * rgb[1] + 0.114f * rgb[2]; }

  HF_HD void scale_around(float centre, float factor) {
    for (float& value : rgb) value = rintf(fminf(fmaxf(centre + factor * (value - centre), 0), 255));
  }

  // Keeps HSV's value and saturation.
  HF_HD void turn_hue(float turns) {
    const float high = fmaxf(rgb[0], fmaxf(rgb[1], rgb[2])), chroma = high - fminf(rgb[0], fminf(rgb[1], rgb[2]));
    if (chroma == 0) return;
    const float sextant = high == rgb[0]   ? (rgb[1] - rgb[2]) / chroma
                          : high == rgb[1] ? (rgb[2] - rgb[0]) / chroma + 2
                                           : (rgb[0] - rgb[1]) / chroma + 4;
    HF_UNROLL for (int channel = 0; channel < 3; ++channel) {
      const float angle = sextant + 6 * turns + 5 - 2 * channel, phase = angle - 6 * floorf(angle / 6);
      rgb[channel] = rintf(high - chroma * fmaxf(0, fminf(1, fminf(phase, 4 - phase))));
    }
  }

  HF_HD void apply(ColourChange change, const View& view, float mean_grey) {
    if (change == ColourChange::brightness) scale_around(0, view.brightness);
    if (change == ColourChange::contrast) scale_around(mean_grey, view.contrast);
    if (change == ColourChange::saturation) scale_around(grey(), view.saturation);
    if (change == ColourChange::hue) turn_hue(view.hue);
  }
};

struct ImageRows {
  int count, height, width;
  const uint8_t* pixels;  // [any, height, width, 3]
  const int32_t* rows;    // [count]
  const View* views;      // [count]

  HF_HD Colour colour(int image, int pixel) const {
    const uint8_t* rgb = pixels + (int64_t{rows[image]} * height * width + pixel) * 3;
    return {{static_cast<float>(rgb[0]), static_cast<float>(rgb[1]), static_cast<float>(rgb[2])}};
  }
  bool operator==(const ImageRows&) const = default;
};

// Contrast pivots on the mean grey of the image as the changes before it have left it.
struct MeanGrey {
  ImageRows source;
  float* means;

  HF_HD int64_t items() const { return source.count; }
  HF_HD int64_t item_size() const { return int64_t{source.height} * source.width; }
  template <class ThreadGroup>
  HF_HD void operator()(ThreadGroup group, int64_t image) const {
    const View& view = source.views[image];
    float sum = 0;
    for (int pixel = group.lane; pixel < item_size(); pixel += group.size) {
      Colour colour = source.colour(image, pixel);
      for (int i = 0; view.order[i] != ColourChange::contrast; ++i) colour.apply(view.order[i], view, 0);
      sum += colour.grey();
    }
    sum = group.sum(sum);
    if (group.lane == 0) means[image] = sum / item_size();
  }
  bool operator==(const MeanGrey&) const = default;
};

struct Normalization {
  float mean[3] = {0, 0, 0}, deviation[3] = {1, 1, 1};

  bool operator==(const Normalization&) const = default;
};

struct Augment {
  ImageRows source;
  const float* mean_grey;  // from MeanGrey; null leaves the colours alone
  float noise;             // its standard deviation, on the scale 0..1
  Normalization normalization;
  int channels;  // 3, or kPack
  DType dtype;
  void* images;  // [count, height, width, channels]

  HF_HD static int nearest_below(int end, int index) { return index < 0 ? 0 : index < end ? index : end - 1; }

  HF_HD int64_t items() const { return int64_t{source.count} * source.height * source.width; }
  HF_HD void operator()(int64_t item) const {
    const uint32_t index = item, line = index / source.width, image = line / source.height;
    const int out_x = index % source.width, out_y = line % source.height;
    const View& view = source.views[image];
    const int x = (view.mirrored ? source.width - 1 - out_x : out_x) + view.shift_x, y = out_y + view.shift_y;
    const int near_x = nearest_below(source.width, x), near_y = nearest_below(source.height, y);
    const bool has_colour = view.repeats_edge || (near_x == x && near_y == y);
    Colour colour = has_colour ? source.colour(image, near_y * source.width + near_x) : Colour{};
    if (mean_grey != nullptr) {
      for (const ColourChange change : view.order) colour.apply(change, view, mean_grey[image]);
    }

    Pack values{};
    if (noise != 0) {
      const PhiloxWords bits = philox(view.noise_key, {{static_cast<uint32_t>(out_y * source.width + out_x)}});
      const NormalPair pair = normal_pair(bits.word[0], bits.word[1]);
      values = {{noise * pair.first, noise * pair.second, noise * normal_pair(bits.word[2], bits.word[3]).first}};
    }
    HF_UNROLL for (int c = 0; c < 3; ++c) {
      values[c] = (colour.rgb[c] / 255 + values[c] - normalization.mean[c]) / normalization.deviation[c];
    }
    if (channels == kPack) return store_pack(images, dtype, item * kPack, values);
    HF_UNROLL for (int c = 0; c < 3; ++c) store_float(images, dtype, item * 3 + c, values[c]);
  }
  bool operator==(const Augment&) const = default;
};

}  // namespace holdfast::kernels

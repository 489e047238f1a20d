#include "data/loader/shape_filter.h"

#include "engine/core/emit.h"
#include "kernels/image/sobel.h"

namespace holdfast {
namespace {

using kernels::Resample;

double cubic(double distance) {
  const double t = std::abs(distance);
  return t < 1 ? (1.5 * t - 2.5) * t * t + 1 : t < 2 ? ((-0.5 * t + 2.5) * t - 4) * t + 2 : 0;
}

// Pillow's bicubic filter, widened when it shrinks.
Buffer bicubic_taps(Device& device, int from_length, int to_length) {
  const double step = static_cast<double>(from_length) / to_length, scale = std::max(step, 1.0);
  std::vector<Resample::Taps> table(to_length);
  for (int i = 0; i < to_length; ++i) {
    Resample::Taps& taps = table[i];
    const double centre = (i + 0.5) * step;
    taps.first = std::max(0, static_cast<int>(std::floor(centre - 2 * scale + 0.5)));
    taps.count = std::min(from_length, static_cast<int>(std::floor(centre + 2 * scale + 0.5))) - taps.first;
    const auto weight = [&](int tap) { return cubic((taps.first + tap + 0.5 - centre) / scale); };
    double total = 0;
    for (int tap = 0; tap < taps.count; ++tap) total += weight(tap);
    for (int tap = 0; tap < taps.count; ++tap) {
      taps.weight[tap] = static_cast<int32_t>(std::lround(weight(tap) / total * (1 << Resample::kFractionBits)));
    }
  }
  Buffer buffer(device, {to_length, sizeof(Resample::Taps)}, DType::u8, {"the shape filter", "lower --image-size"});
  buffer.upload(std::as_bytes(std::span(table)));
  return buffer;
}

enum class Axis { height = 1, width = 2 };

Tensor resize(const Tensor& pixels, Axis axis, const Buffer& taps, const Tensor& rows = {}, int copies = 1) {
  Step& step = pixels.step();
  const auto extent = [&](int which) { return static_cast<int>(pixels.shape()[which]); };
  const int count = rows.exists() ? static_cast<int>(rows.size()) : extent(0),
            length = static_cast<int>(taps.shape()[0]);
  const bool across = axis == Axis::width;
  const Tensor resized =
      step.temporary({count, across ? extent(1) : length, across ? length : extent(2), extent(3) * copies}, DType::u8);
  emit(step, Resample{count, across ? extent(1) : 1, extent(static_cast<int>(axis)), length,
                      extent(3) * (across ? 1 : extent(2)), copies, step.tensor(taps).in(), pixels.in(), rows.in(),
                      resized.out()});
  return resized;
}

template <class Kernel>
Tensor filter(const Tensor& pixels) {
  const Shape& shape = pixels.shape();
  const Tensor grey = pixels.step().temporary({shape[0], shape[1], shape[2], 1}, DType::u8);
  emit(pixels.step(), Kernel{{static_cast<int>(shape[0]), static_cast<int>(shape[1]), static_cast<int>(shape[2]),
                              pixels.in(), grey.out()}});
  return grey;
}

}  // namespace

ShapeFilter::ShapeFilter(Device& device, ImageSize size)
    : widen_(bicubic_taps(device, size.width, 2 * size.width)),
      heighten_(bicubic_taps(device, size.height, 2 * size.height)),
      narrow_(bicubic_taps(device, 2 * size.width, size.width)),
      flatten_(bicubic_taps(device, 2 * size.height, size.height)) {}

Batch ShapeFilter::operator()(const Batch& batch, std::string_view name) const {
  const Tensor large = resize(resize(batch.pixels, Axis::width, widen_, batch.rows), Axis::height, heighten_);
  const Tensor edges = filter<kernels::SobelMagnitude>(filter<kernels::BlurredGrey>(large));
  const Tensor shapes = resize(resize(edges, Axis::width, narrow_), Axis::height, flatten_, {}, /*copies=*/3);
  return {name, shapes, shapes.step().input<int32_t>(batch.size(), [](int64_t i) { return i; }), batch.labels};
}

}  // namespace holdfast

// Max-pool on the CPU: a row of pixels at a time, a vector of channels at a time.
#include "kernels/backend/cpu/cpu.h"
#include "kernels/pool/pooling.h"

namespace holdfast::kernels {
namespace {

// visit(simd, storage type, image, row, column, channel, offset) for each vector of a map with these sides.
template <class Visit>
void for_vectors(const Cpu& cpu, const MaxPoolShape& shape, int height, int width, const Visit& visit) {
  const int channels = shape.channels;
  with_storage_type(shape.dtype, [&](auto storage) {
    cpu.for_ranges(int64_t{shape.batch} * height, width * channels, [&]<class S>(S simd, Range lines) {
      const Visit local = visit;  // a copy that no store can alias stays in registers
      for (int64_t line = lines.begin; line < lines.end; ++line) {
        for (int column = 0; column < width; ++column) {
          for (int c = 0; c < channels; c += S::kLanes)
            local(simd, storage, line / height, line % height, column, c, (line * width + column) * channels + c);
        }
      }
    });
  });
}

}  // namespace

void run(Cpu& cpu, const MaxPool& kernel) {
  const MaxPoolShape& shape = kernel.shape;
  for_vectors(cpu, shape, shape.out_height(), shape.out_width(),
              [kernel]<class S, class T>(S, T, int64_t image, int row, int column, int c, int64_t at) {
                typename S::Floats winner{}, best = winner - INFINITY;
                kernel.shape.for_taps(image, row, column, [&](int tap, int64_t pixel) {
                  MaxPool::compete(S::load(static_cast<const T*>(kernel.x) + pixel + c), tap, best, winner);
                });
                S::store(static_cast<T*>(kernel.y) + at, best);
                S::store(kernel.winners + at, winner);
              });
}

void run(Cpu& cpu, const MaxPoolBackward& kernel) {
  const MaxPoolShape& shape = kernel.shape;
  for_vectors(cpu, shape, shape.height, shape.width,
              [kernel]<class S, class T>(S, T, int64_t image, int row, int column, int c, int64_t at) {
                typename S::Floats sum{};
                kernel.shape.for_windows(image, row, column, [&](int tap, int64_t pixel) {
                  auto dy = S::load(static_cast<const T*>(kernel.dy) + pixel + c);
                  if (kernel.dy_extra != nullptr) dy += S::load(static_cast<const T*>(kernel.dy_extra) + pixel + c);
                  sum = S::load(kernel.winners + pixel + c) == static_cast<float>(tap) ? sum + dy : sum;
                });
                S::store(static_cast<T*>(kernel.dx) + at, sum);
              });
}

}  // namespace holdfast::kernels

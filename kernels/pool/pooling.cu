// Pooling on the GPU: a thread per pixel's pack of channels.
#include "kernels/backend/cuda/loops.cuh"
#include "kernels/pool/pooling.h"

namespace holdfast::kernels {
namespace {

struct alignas(kPack) [[gnu::may_alias]] Winners {
  uint8_t tap[kPack];
};

struct MaxPoolPacks : MaxPool {
  HF_HD int64_t items() const {
    return int64_t{shape.batch} * shape.out_height() * shape.out_width() * shape.channels / kPack;
  }
  HF_HD void operator()(int64_t item) const {
    const PackPosition at(item, shape.out_height(), shape.out_width(), shape.channels);
    Pack best, winner{};
    HF_LANES(lane) best[lane] = -INFINITY;
    shape.for_taps(at.image, at.row, at.column, [&](int tap, int64_t pixel) {
      const Pack values = load_pack(x, shape.dtype, pixel + at.channel);
      HF_LANES(lane) compete(values[lane], tap, best[lane], winner[lane]);
    });
    store_pack(y, shape.dtype, item * kPack, best);
    Winners narrow;
    HF_LANES(lane) narrow.tap[lane] = static_cast<uint8_t>(winner[lane]);
    reinterpret_cast<Winners*>(winners)[item] = narrow;
  }
};

struct MaxPoolBackwardPacks : MaxPoolBackward {
  HF_HD int64_t items() const { return int64_t{shape.batch} * shape.height * shape.width * shape.channels / kPack; }
  HF_HD void operator()(int64_t item) const {
    const PackPosition at(item, shape.height, shape.width, shape.channels);
    Pack sum{};
    shape.for_windows(at.image, at.row, at.column, [&](int tap, int64_t pixel) {
      const int64_t index = pixel + at.channel;
      const Winners winner = *reinterpret_cast<const Winners*>(winners + index);
      const Pack first = load_pack(dy, shape.dtype, index);
      const Pack second = dy_extra != nullptr ? load_pack(dy_extra, shape.dtype, index) : Pack{};
      HF_LANES(lane) sum[lane] += winner.tap[lane] == tap ? first[lane] + second[lane] : 0;
    });
    store_pack(dx, shape.dtype, item * kPack, sum);
  }
};

}  // namespace

void run(Cuda& cuda, const MaxPool& kernel) { run(cuda, MaxPoolPacks{kernel}); }
void run(Cuda& cuda, const MaxPoolBackward& kernel) { run(cuda, MaxPoolBackwardPacks{kernel}); }
template void run(Cuda&, const MeanPool&);
template void run(Cuda&, const MeanPoolBackward&);

}  // namespace holdfast::kernels

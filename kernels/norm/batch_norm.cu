// BatchNorm on the GPU, over the grid of batch_norm_grid.h and with the arithmetic of batch_norm_passes.cuh. Each block
// sums its chunk and writes the sums down. Then each adds up its group's, in index order, and applies the result.
//
// What spans the groups, the running statistics or the parameters' gradients, falls to whichever group finishes last.
// That one takes them all in order, so nobody waits, and the bits do not depend on who it is.
#include "kernels/backend/cuda/cluster.cuh"
#include "kernels/norm/batch_norm_passes.cuh"

namespace holdfast::kernels {
namespace {

constexpr int kMaxSums = 4;
constexpr int kBytesInFlight = 160;  // that a thread loads before it uses any

struct Scratch {
  float* sums;         // [groups, chunks + 1, kMaxSums, channels]: each chunk's, then their total
  unsigned* finished;  // per channel: how many groups have written their total
};

// One block's work.
template <class Pass, bool kSingleKernel>
class Normalizer {
 public:
  static constexpr int kThreads = (kSingleKernel ? kSingleKernelBlock : kTwoKernelBlock).threads;
  static constexpr int kSlab = (kSingleKernel ? kSingleKernelBlock : kTwoKernelBlock).slab;

  // A thread holds its first `held` pixels in shared memory between the two halves, and reads the others again.
  __device__ Normalizer(const typename Pass::Kernel& kernel, const Scratch& scratch, int held = 0)
      : scratch_(scratch),
        channels_(kernel.shape.channels),
        has_sums_(Pass::needs_sums(kernel)),
        thread_(kernel.shape, {kThreads, kSlab}),
        pass_(kernel, thread_),
        held_(held < thread_.pixels ? held : thread_.pixels) {}

  __device__ void sum_chunk() {
    Pack sums[kSums] = {};
    const auto read = [&](int pixel) { return pass_.read(pixel); };
    for_pixels(0, thread_.pixels, read, [&](int pixel, const auto& loaded) {
      const bool holds = kSingleKernel && pixel < held_;
      const Held packs = pass_.add(pixel, loaded, holds, sums);
      HF_UNROLL for (int i = 0; i < Held::size; ++i) {
        if (holds) store_pack(held_at(pixel, i), packs.of[i]);
      }
    });
    add_over_block(sums);
  }

  __device__ void write_sums(int chunk) const {
    if (!thread_.has_channel) return;
    HF_UNROLL for (int which = 0; which < kSums; ++which) {
      sums_of(blockIdx.z, chunk, which)[thread_.own_channel] = totals_[which];
    }
  }

  __device__ void add_chunks() {
    Pack sums[kSums] = {};
    HF_NO_UNROLL for (unsigned chunk = thread_.row; thread_.has_pack && chunk < gridDim.y; chunk += kRows) {
      HF_UNROLL for (int which = 0; which < kSums; ++which) {
        const Pack part = load_pack(sums_of(blockIdx.z, chunk, which) + thread_.pack_channel);
        HF_LANES(lane) sums[which][lane] += part[lane];
      }
    }
    add_over_block(sums);
  }

  __device__ void apply() const {
    alignas(Pack) __shared__ float table[Pass::kCoefficients][kSlab];
    if (thread_.has_channel) {
      float own[Pass::kCoefficients];
      pass_.coefficients(totals_, own);
      HF_UNROLL for (int which = 0; which < Pass::kCoefficients; ++which) table[which][threadIdx.x] = own[which];
    }
    __syncthreads();
    if (has_sums_ && thread_.has_channel && blockIdx.y == 0) finish_group();
    if (thread_.pixels == 0) return;

    Pack of[Pass::kCoefficients];
    HF_UNROLL for (int which = 0; which < Pass::kCoefficients; ++which) of[which] =
        load_pack(table[which] + thread_.lane);
    const auto write = [&](int pixel, const auto& loaded) { pass_.apply(pixel, loaded, of); };
    if constexpr (kSingleKernel)
      for_pixels(
          0, held_, [&](int pixel) { return pass_.complete(pixel, recall(pixel)); }, write);
    for_pixels(
        held_, thread_.pixels, [&](int pixel) { return pass_.read_again(pixel); }, write);
  }

 private:
  using Held = typename Pass::Held;
  using Value = typename Pass::Value;
  static constexpr int kSums = Pass::kSums, kRows = BatchNormBlock{kThreads, kSlab}.pixels();

  // use(pixel, load(pixel)).
  template <class Load, class Use>
  __device__ static void for_pixels(int begin, int end, const Load& load, const Use& use) {
    using Loaded = decltype(load(0));
    constexpr int kInFlight = std::clamp<int>(kBytesInFlight / sizeof(Loaded), 1, 4);
    HF_NO_UNROLL for (int first = begin; first < end; first += kInFlight) {
      Loaded loaded[kInFlight] = {};
      HF_UNROLL for (int i = 0; i < kInFlight; ++i) {
        if (first + i < end) loaded[i] = load(first + i);
      }
      HF_UNROLL for (int i = 0; i < kInFlight; ++i) {
        if (first + i < end) use(first + i, loaded[i]);
      }
    }
  }

  __device__ static Value* held_at(int pixel, int which) {
    return static_cast<Value*>(dynamic_shared_memory()) +
           ((pixel * Held::size + which) * kThreads + threadIdx.x) * kPack;
  }
  __device__ static Held recall(int pixel) {
    Held packs;
    HF_UNROLL for (int i = 0; i < Held::size; ++i) packs.of[i] = load_pack(held_at(pixel, i));
    return packs;
  }

  __device__ float* sums_of(int group, int chunk, int which) const {
    return scratch_.sums + ((int64_t{group} * (gridDim.y + 1) + chunk) * kMaxSums + which) * channels_;
  }

  // Into totals_. Values that lie a multiple of kSlab apart in `staged` or `folded` belong to one channel.
  __device__ void add_over_block(const Pack (&sums)[kSums]) {
    constexpr int kAtOnce = kSingleKernel ? 2 : kSums;  // within the 48 KB that static shared memory may take
    alignas(Pack) __shared__ float staged[kAtOnce][kThreads * kPack];
    __shared__ float folded[kSums][kThreads];
    HF_UNROLL for (int first = 0; first < kSums; first += kAtOnce) {
      HF_UNROLL for (int i = 0; i < kAtOnce; ++i) {
        if (first + i < kSums) store_pack(staged[i] + threadIdx.x * kPack, sums[first + i]);
      }
      __syncthreads();
      HF_UNROLL for (int i = 0; i < kAtOnce; ++i) {
        if (first + i < kSums) folded[first + i][threadIdx.x] = sum_every<kThreads, kPack>(staged[i] + threadIdx.x);
      }
      __syncthreads();
    }
    if (!thread_.has_channel) return;
    HF_UNROLL for (int which = 0; which < kSums; ++which) {
      totals_[which] = sum_every<kSlab, kThreads / kSlab>(folded[which] + threadIdx.x);
    }
  }

  template <int kStride, int kCount>
  __device__ static float sum_every(const float* values) {
    float sum = 0;
    for (int i = 0; i < kCount; ++i) sum += values[i * kStride];
    return sum;
  }

  // The fences put each group's total before its count, and the last count before the reading of the totals.
  __device__ void finish_group() const {
    write_sums(gridDim.y);
    __threadfence();
    const unsigned last = gridDim.z - 1;
    if (atomicInc(scratch_.finished + thread_.own_channel, last) != last) return;  // the last sets it back to zero
    __threadfence();
    pass_.combine_groups([&](int group, int which) -> float {
      const volatile float* totals = sums_of(group, gridDim.y, which);
      return totals[thread_.own_channel];
    });
  }

  Scratch scratch_;
  int channels_;
  bool has_sums_;
  NormThread thread_;
  Pass pass_;
  int held_;
  float totals_[kSums] = {};  // of the channel that this thread speaks for
};

constexpr int kResidentBlocks = kThreadsPerMultiprocessor / kTwoKernelBlock.threads;

template <class Pass>
__global__ void __launch_bounds__(kTwoKernelBlock.threads, kResidentBlocks)
    batch_norm_sums(typename Pass::Kernel kernel, Scratch scratch) {
  Normalizer<Pass, false> block(kernel, scratch);
  block.sum_chunk();
  block.write_sums(blockIdx.y);
}

template <class Pass>
__global__ void __launch_bounds__(kTwoKernelBlock.threads, kResidentBlocks)
    batch_norm_apply(typename Pass::Kernel kernel, Scratch scratch) {
  Normalizer<Pass, false> block(kernel, scratch);
  if (Pass::needs_sums(kernel)) block.add_chunks();
  block.apply();
}

template <class Pass>
__global__ void __launch_bounds__(kSingleKernelBlock.threads)
    batch_norm_single(typename Pass::Kernel kernel, Scratch scratch, int held) {
  Normalizer<Pass, true> block(kernel, scratch, held);
  block.sum_chunk();
  if (gridDim.y > 1) {
    block.write_sums(blockIdx.y);
    wait_for_cluster();
    block.add_chunks();
  }
  block.apply();
}

template <class Pass>
Room room_for(const Cuda& cuda) {
  return make_room(cuda, batch_norm_single<Pass>, kSingleKernelBlock.threads, kMostBytesHeld);
}

template <template <class, Skip> class Pass, class Kernel>
size_t prepare_pass(const Cuda& cuda, const Kernel& kernel) {
  const BatchNormShape& shape = kernel.shape;
  if (shape.channels > Cuda::kCounters) check(cudaErrorInvalidValue, "planning a BatchNorm with too many channels");
  int chunks = 0;
  specialize(shape,
             [&]<class T, Skip kSkip>() { chunks = grid_for(kernel, room_for<Pass<T, kSkip>>(cuda).cluster).chunks; });
  return sizeof(float) * shape.groups.count() * (chunks + 1) * kMaxSums * shape.channels;
}

template <class Pass>
void run_pass(Cuda& cuda, const typename Pass::Kernel& kernel) {
  const Room room = room_for<Pass>(cuda);
  const BatchNormGrid grid = grid_for(kernel, room.cluster);
  const dim3 blocks(grid.slabs, grid.chunks, kernel.shape.groups.count());
  const Scratch scratch{reinterpret_cast<float*>(cuda.workspace), cuda.counters()};
  if (grid.single_kernel) {
    constexpr size_t kBytesPerPixel = sizeof(typename Pass::Held) * kSingleKernelBlock.threads;
    const int held = std::min(grid.pixels_per_thread, static_cast<int>(room.shared_bytes / kBytesPerPixel));
    return launch_clusters(cuda, batch_norm_single<Pass>, blocks, kSingleKernelBlock.threads, held * kBytesPerPixel,
                           kernel, scratch, held);
  }
  if (Pass::needs_sums(kernel)) launch(cuda, batch_norm_sums<Pass>, blocks, kTwoKernelBlock.threads, kernel, scratch);
  launch(cuda, batch_norm_apply<Pass>, blocks, kTwoKernelBlock.threads, kernel, scratch);
}

}  // namespace

size_t prepare(Cuda& cuda, const BatchNormForward& kernel) { return prepare_pass<NormForward>(cuda, kernel); }
size_t prepare(Cuda& cuda, const BatchNormBackward& kernel) { return prepare_pass<NormBackward>(cuda, kernel); }

void run(Cuda& cuda, const BatchNormForward& kernel) {
  specialize(kernel.shape, [&]<class T, Skip kSkip>() { run_pass<NormForward<T, kSkip>>(cuda, kernel); });
}

void run(Cuda& cuda, const BatchNormBackward& kernel) {
  specialize(kernel.shape, [&]<class T, Skip kSkip>() { run_pass<NormBackward<T, kSkip>>(cuda, kernel); });
}

}  // namespace holdfast::kernels

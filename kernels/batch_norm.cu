// BatchNorm on the GPU; batch_norm.h has the formulas. Each direction is two kernels over the same grid of
// (32 channels, chunk of pixels, group). The first writes each block's partial sums. In the second every block adds its
// group's partials in index order and applies the result, while one extra block per 32 channels does what spans the
// groups: the running statistics, or the parameters' gradients. No atomics, and the grid depends on the shape alone.
#include <algorithm>

#include "kernels/batch_norm.h"
#include "kernels/cuda/launch.cuh"

namespace holdfast::kernels {
namespace {

constexpr int kSlab = 32;  // channels per block
constexpr int kThreads = 256, kPacksPerSlab = kSlab / kPack;
constexpr int kRows = kThreads / kPacksPerSlab;  // pixels that a block reads at once, and the most chunks it can add
constexpr int kInFlight = 2;                     // pixels that a thread loads before it uses any
constexpr int kMaxSums = 4;

int chunk_count(const BatchNormShape& shape) {
  int rows = 0;
  for (const Groups::Run& run : shape.groups.runs) rows = std::max(rows, run.rows);
  return static_cast<int>(std::min<int64_t>(ceil_div(int64_t{rows} * shape.pixels, kRows * kInFlight * 2), kRows));
}

dim3 grid_of(const BatchNormShape& shape, int chunks) {
  return dim3(ceil_div(shape.channels, kSlab), chunks, shape.groups.count());
}

// [groups, chunks, sums, channels], in the workspace.
struct Partials {
  float* values;
  int chunks, channels;

  __device__ float* at(int group, int chunk, int which) const {
    return values + ((int64_t{group} * chunks + chunk) * kMaxSums + which) * channels;
  }
};

// A thread has two parts to play. Over the data, it owns a pack of channels in every kRows-th pixel. In between, each
// of the first kSlab threads speaks for one channel.
struct Thread {
  int row, lane, pack_channel, own_channel;
  bool has_pack, has_channel;

  __device__ explicit Thread(int channels)
      : row(threadIdx.x / kPacksPerSlab),
        lane(threadIdx.x % kPacksPerSlab * kPack),
        pack_channel(blockIdx.x * kSlab + lane),
        own_channel(blockIdx.x * kSlab + threadIdx.x),
        has_pack(pack_channel < channels),
        has_channel(threadIdx.x < kSlab && own_channel < channels) {}

  // use(offset, load(offset)) for this thread's pixels of the block's chunk.
  template <class Load, class Use>
  __device__ void stream(const BatchNormShape& shape, int chunks, Load load, Use use) const {
    if (!has_pack) return;
    const Range pixels = shape.group_pixels(blockIdx.z).part(blockIdx.y, chunks);
    const int64_t stride = int64_t{kRows} * shape.channels, end = pixels.end * shape.channels;
    for (int64_t i = (pixels.begin + row) * shape.channels + pack_channel; i < end; i += kInFlight * stride) {
      decltype(load(i)) held[kInFlight];
      HF_UNROLL for (int j = 0; j < kInFlight; ++j) held[j] = load(i + j * stride < end ? i + j * stride : i);
      HF_UNROLL for (int j = 0; j < kInFlight; ++j) {
        if (i + j * stride < end) use(i + j * stride, held[j]);
      }
    }
  }
};

template <int kCount>
using ChannelTable = float[kCount][kSlab];

// total[which][channel] = the sum of sums[which] over the block's rows.
template <int kCount>
__device__ void add_rows(const Thread& thread, const Pack (&sums)[kCount], ChannelTable<kCount>& total) {
  __shared__ Pack staged[kRows][kCount * kPacksPerSlab];
  HF_UNROLL for (int which = 0; which < kCount; ++which) {
    staged[thread.row][which * kPacksPerSlab + thread.lane / kPack] = sums[which];
  }
  __syncthreads();
  if (threadIdx.x < kCount * kSlab) {
    float sum = 0;
    for (const auto& row : staged) sum += row[threadIdx.x / kPack].lanes[threadIdx.x % kPack];
    total[threadIdx.x / kSlab][threadIdx.x % kSlab] = sum;
  }
  __syncthreads();
}

template <int kCount>
__device__ void write_partials(const Thread& thread, const Pack (&sums)[kCount], const Partials& partials) {
  __shared__ ChannelTable<kCount> total;
  add_rows(thread, sums, total);
  if (!thread.has_channel) return;
  for (int which = 0; which < kCount; ++which) {
    partials.at(blockIdx.z, blockIdx.y, which)[thread.own_channel] = total[which][threadIdx.x];
  }
}

template <int kCount>
__device__ void add_partials(const Thread& thread, const Partials& partials, int group, ChannelTable<kCount>& total) {
  Pack sums[kCount] = {};
  if (thread.has_pack && thread.row < partials.chunks) {
    HF_UNROLL for (int which = 0; which < kCount; ++which) {
      sums[which] = load_pack(partials.at(group, thread.row, which) + thread.pack_channel);
    }
  }
  add_rows(thread, sums, total);
}

template <class T>
using PackOf = decltype(load_pack(static_cast<const T*>(nullptr)));

template <class T>
__device__ PackOf<T> read(const void* values, int64_t offset) {
  return load_pack(static_cast<const T*>(values) + offset);
}

template <class T, int kCount>
struct Packs {
  PackOf<T> of[kCount];
};

template <class T, int kBranches>
__global__ void __launch_bounds__(kThreads) batch_norm_sums(BatchNormForward kernel, Partials partials) {
  const BatchNormShape& shape = kernel.shape;
  const Thread thread(shape.channels);
  const auto load = [&](int64_t i) {
    Packs<T, kBranches> x;
    HF_UNROLL for (int b = 0; b < kBranches; ++b) x.of[b] = read<T>(kernel.branches[b].x, i);
    return x;
  };
  const int64_t first = shape.group_pixels(blockIdx.z).begin * shape.channels;
  const auto pivots = load(thread.has_pack ? first + thread.pack_channel : 0);
  Pack sums[2 * kBranches] = {};
  thread.stream(shape, partials.chunks, load, [&](int64_t /*i*/, const auto& x) {
    HF_UNROLL for (int b = 0; b < kBranches; ++b) HF_LANES(lane) {
      const float offset = x.of[b][lane] - pivots.of[b][lane];
      sums[2 * b][lane] += offset;
      sums[2 * b + 1][lane] += offset * offset;
    }
  });
  write_partials(thread, sums, partials);
}

template <class T, Skip kSkip>
__global__ void __launch_bounds__(kThreads) batch_norm_apply(BatchNormForward kernel, Partials partials) {
  constexpr int kBranches = branch_count(kSkip);
  __shared__ ChannelTable<2 * kBranches> total;
  alignas(Pack) __shared__ ChannelTable<2 * kBranches> affines;
  const BatchNormShape& shape = kernel.shape;
  const Thread thread(shape.channels);
  const int c = thread.own_channel;
  const auto statistics = [&](int b, int group) {
    const Range pixels = shape.group_pixels(group);
    const T pivot = static_cast<const T*>(kernel.branches[b].x)[pixels.begin * shape.channels + c];
    return BatchStatistics(static_cast<float>(pivot), total[2 * b][threadIdx.x], total[2 * b + 1][threadIdx.x],
                           pixels.size());
  };

  if (static_cast<int>(blockIdx.y) == partials.chunks) {
    if (blockIdx.z != 0) return;
    for (unsigned group = 0; group < gridDim.z; ++group) {
      add_partials(thread, partials, group, total);
      HF_UNROLL for (int b = 0; b < kBranches; ++b) {
        float* running = kernel.branches[b].running_updated;
        if (thread.has_channel) statistics(b, group).fold_into(running[c], running[shape.channels + c]);
      }
    }
    return;
  }

  if (shape.batch_statistics) add_partials(thread, partials, blockIdx.z, total);
  if (thread.has_channel) {
    HF_UNROLL for (int b = 0; b < kBranches; ++b) {
      const BatchNormForward::Branch& branch = kernel.branches[b];
      Moments moments;
      if (shape.batch_statistics) {
        const BatchStatistics batch = statistics(b, blockIdx.z);
        moments = moments_of(batch.mean, batch.variance);
      } else {
        moments = moments_of(branch.running[c], branch.running[shape.channels + c]);
      }
      if (blockIdx.y == 0) branch.moments[blockIdx.z * shape.channels + c] = moments;
      const Affine affine(moments, branch.weight[c], branch.bias[c]);
      affines[2 * b][threadIdx.x] = affine.scale;
      affines[2 * b + 1][threadIdx.x] = affine.shift;
    }
  }
  __syncthreads();
  if (!thread.has_pack) return;

  Pack affine[2 * kBranches];
  HF_UNROLL for (int which = 0; which < 2 * kBranches; ++which) affine[which] = load_pack(affines[which] + thread.lane);
  const auto load = [&](int64_t i) {
    Packs<T, kSkip == Skip::none ? 1 : 2> x{{read<T>(kernel.branches[0].x, i)}};
    if constexpr (kSkip != Skip::none) x.of[1] = read<T>(kBranches == 2 ? kernel.branches[1].x : kernel.skip, i);
    return x;
  };
  thread.stream(shape, partials.chunks, load, [&](int64_t i, const auto& x) {
    Pack y;
    HF_LANES(lane) {
      float sum = x.of[0][lane] * affine[0][lane] + affine[1][lane];
      if constexpr (kSkip == Skip::identity) sum += x.of[1][lane];
      if constexpr (kSkip == Skip::projection) sum += x.of[1][lane] * affine[2][lane] + affine[3][lane];
      y[lane] = relu(sum);
    }
    store_pack(static_cast<T*>(kernel.y) + i, y);
  });
}

// What both backward kernels know of a thread's pack: the forward pass's means, and how to find g.
template <class T, Skip kSkip>
struct Backward {
  static constexpr int kBranches = branch_count(kSkip);
  struct Loaded {
    PackOf<T> x[kBranches], dy, dy_extra, y;
  };

  const BatchNormBackward& kernel;
  Pack mean[kBranches] = {}, scale = {}, shift = {};

  __device__ Backward(const BatchNormBackward& backward, const Thread& thread) : kernel(backward) {
    if (!thread.has_pack) return;
    HF_UNROLL for (int b = 0; b < kBranches; ++b) HF_LANES(lane) {
      const BatchNormBackward::Branch& branch = kernel.branches[b];
      const int c = thread.pack_channel + lane;
      const Moments moments = branch.moments[blockIdx.z * kernel.shape.channels + c];
      mean[b][lane] = moments.mean;
      if constexpr (kSkip == Skip::none) {
        const Affine affine(moments, branch.weight[c], branch.bias[c]);
        scale[lane] = affine.scale;
        shift[lane] = affine.shift;
      }
    }
  }

  __device__ Loaded load_x(int64_t i) const {
    Loaded loaded{};
    HF_UNROLL for (int b = 0; b < kBranches; ++b) loaded.x[b] = read<T>(kernel.branches[b].x, i);
    return loaded;
  }
  __device__ Loaded load_all(int64_t i) const {
    Loaded loaded = load_x(i);
    loaded.dy = read<T>(kernel.dy, i);
    if (kernel.dy_extra != nullptr) loaded.dy_extra = read<T>(kernel.dy_extra, i);
    if constexpr (kSkip != Skip::none) loaded.y = read<T>(kernel.y, i);
    return loaded;
  }
  __device__ float gate(const Loaded& loaded, int lane) const {
    const float y = kSkip == Skip::none ? loaded.x[0][lane] * scale[lane] + shift[lane] : loaded.y[lane];
    return where_positive(y, loaded.dy[lane] + loaded.dy_extra[lane]);
  }
};

template <class T, Skip kSkip>
__global__ void __launch_bounds__(kThreads) batch_norm_gradient_sums(BatchNormBackward kernel, Partials partials) {
  constexpr int kBranches = branch_count(kSkip);
  const Thread thread(kernel.shape.channels);
  const Backward<T, kSkip> backward(kernel, thread);
  Pack sums[1 + kBranches] = {};
  const auto load = [&](int64_t i) { return backward.load_all(i); };
  thread.stream(kernel.shape, partials.chunks, load, [&]([[maybe_unused]] int64_t i, const auto& loaded) {
    Pack g;
    HF_LANES(lane) {
      g[lane] = backward.gate(loaded, lane);
      sums[0][lane] += g[lane];
      HF_UNROLL for (int b = 0; b < kBranches; ++b) {
        sums[1 + b][lane] += g[lane] * (loaded.x[b][lane] - backward.mean[b][lane]);
      }
    }
    if constexpr (kSkip != Skip::none) store_pack(static_cast<T*>(kernel.g) + i, g);
  });
  write_partials(thread, sums, partials);
}

template <class T, Skip kSkip>
__global__ void __launch_bounds__(kThreads) batch_norm_gradient_apply(BatchNormBackward kernel, Partials partials) {
  constexpr int kBranches = branch_count(kSkip);
  __shared__ ChannelTable<1 + kBranches> total;
  alignas(Pack) __shared__ ChannelTable<3 * kBranches> coefficients;
  const BatchNormShape& shape = kernel.shape;
  const Thread thread(shape.channels);
  const int c = thread.own_channel;

  if (static_cast<int>(blockIdx.y) == partials.chunks) {
    if (blockIdx.z != 0) return;
    float dweight[kBranches] = {}, dbias = 0;
    for (unsigned group = 0; group < gridDim.z; ++group) {
      add_partials(thread, partials, group, total);
      if (!thread.has_channel) continue;
      dbias += total[0][threadIdx.x];
      HF_UNROLL for (int b = 0; b < kBranches; ++b) {
        dweight[b] += total[1 + b][threadIdx.x] * kernel.branches[b].moments[group * shape.channels + c].inverse_sd;
      }
    }
    if (!thread.has_channel) return;
    HF_UNROLL for (int b = 0; b < kBranches; ++b) {
      kernel.branches[b].dweight[c] = dweight[b];
      kernel.branches[b].dbias[c] = dbias;
    }
    return;
  }

  const Backward<T, kSkip> backward(kernel, thread);
  add_partials(thread, partials, blockIdx.z, total);
  if (thread.has_channel) {
    HF_UNROLL for (int b = 0; b < kBranches; ++b) {
      const BatchNormBackward::Branch& branch = kernel.branches[b];
      const InputGradient gradient(shape, blockIdx.z, branch.moments[blockIdx.z * shape.channels + c], branch.weight[c],
                                   total[0][threadIdx.x], total[1 + b][threadIdx.x]);
      coefficients[3 * b][threadIdx.x] = gradient.of_g;
      coefficients[3 * b + 1][threadIdx.x] = gradient.of_centred;
      coefficients[3 * b + 2][threadIdx.x] = gradient.constant;
    }
  }
  __syncthreads();
  if (!thread.has_pack) return;

  Pack of[3 * kBranches];
  HF_UNROLL for (int which = 0; which < 3 * kBranches; ++which) of[which] =
      load_pack(coefficients[which] + thread.lane);
  const auto load = [&](int64_t i) {
    if (kSkip == Skip::none) return backward.load_all(i);
    auto loaded = backward.load_x(i);
    loaded.dy = read<T>(kernel.g, i);  // already summed and gated
    return loaded;
  };
  thread.stream(shape, partials.chunks, load, [&](int64_t i, const auto& loaded) {
    HF_UNROLL for (int b = 0; b < kBranches; ++b) {
      Pack dx;
      HF_LANES(lane) {
        const float g = kSkip == Skip::none ? backward.gate(loaded, lane) : loaded.dy[lane];
        const float centred = loaded.x[b][lane] - backward.mean[b][lane];
        dx[lane] = of[3 * b][lane] * g + of[3 * b + 1][lane] * centred + of[3 * b + 2][lane];
      }
      store_pack(static_cast<T*>(kernel.branches[b].dx) + i, dx);
    }
  });
}

size_t partials_bytes(const BatchNormShape& shape) {
  return sizeof(float) * shape.groups.count() * chunk_count(shape) * kMaxSums * shape.channels;
}

Partials partials_of(const Cuda& cuda, const BatchNormShape& shape) {
  return {reinterpret_cast<float*>(cuda.workspace), chunk_count(shape), shape.channels};
}

}  // namespace

size_t prepare(Cuda& /*cuda*/, const BatchNormForward& kernel) { return partials_bytes(kernel.shape); }
size_t prepare(Cuda& /*cuda*/, const BatchNormBackward& kernel) { return partials_bytes(kernel.shape); }

void run(Cuda& cuda, const BatchNormForward& kernel) {
  const BatchNormShape& shape = kernel.shape;
  const Partials partials = partials_of(cuda, shape);
  specialize(shape, [&]<class T, Skip kSkip>() {
    if (shape.batch_statistics) {
      launch(cuda, batch_norm_sums<T, branch_count(kSkip)>, grid_of(shape, partials.chunks), kThreads, kernel,
             partials);
    }
    const dim3 grid = grid_of(shape, partials.chunks + (shape.batch_statistics ? 1 : 0));
    launch(cuda, batch_norm_apply<T, kSkip>, grid, kThreads, kernel, partials);
  });
}

void run(Cuda& cuda, const BatchNormBackward& kernel) {
  const BatchNormShape& shape = kernel.shape;
  const Partials partials = partials_of(cuda, shape);
  specialize(shape, [&]<class T, Skip kSkip>() {
    launch(cuda, batch_norm_gradient_sums<T, kSkip>, grid_of(shape, partials.chunks), kThreads, kernel, partials);
    launch(cuda, batch_norm_gradient_apply<T, kSkip>, grid_of(shape, partials.chunks + 1), kThreads, kernel, partials);
  });
}

}  // namespace holdfast::kernels

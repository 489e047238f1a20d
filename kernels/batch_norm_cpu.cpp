// BatchNorm on the CPU; batch_norm.h has the formulas. Each direction reads a group twice, to sum and then to apply,
// and finishes one group before the next so that the second read comes from cache.
#include "kernels/batch_norm.h"
#include "kernels/cpu/cpu.h"

namespace holdfast::kernels {
namespace {

constexpr int kSums = 4, kCoefficients = 8;  // per channel, at most

// Rows of `channels` values in the workspace: the coefficients, then each thread's sums. A thread adds up to a million
// tiles in a row, so those are doubles.
class Tables {
 public:
  static size_t bytes(const Cpu& cpu, int channels) {
    return channels * (sizeof(float) * kCoefficients + sizeof(double) * kSums * cpu.threads());
  }
  Tables(const Cpu& cpu, int channels) : floats_(reinterpret_cast<float*>(cpu.workspace)), channels_(channels) {}

  float* coefficient(int which) const { return floats_ + which * channels_; }
  double* sum(int part, int which) const {
    return reinterpret_cast<double*>(coefficient(kCoefficients)) + (part * kSums + which) * channels_;
  }
  void clear_sums(int part) const { std::fill_n(sum(part, 0), kSums * channels_, 0.0); }
  double total(int parts, int which, int channel) const {
    double all = 0;
    for (int part = 0; part < parts; ++part) all += sum(part, which)[channel];
    return all;
  }

 private:
  float* floats_;
  int channels_;
};

// visit(channel, first, end) for one vector of channels and a few pixels, whose offsets run from `first` to `end` in
// steps of `channels`. A few pixels amortise the per-channel loads, and still read memory nearly in order. Tiles are
// the same for any number of parts, and so is their rounding.
template <class S, class Visit>
void for_tiles(Range pixels, int part, int parts, int channels, const Visit& visit) {
  const int tile = std::max(8, 512 / channels);
  const Range tiles = Range{0, ceil_div(pixels.size(), tile)}.part(part, parts);
  for (int64_t pixel = pixels.begin + tiles.begin * tile; pixel < pixels.begin + tiles.end * tile; pixel += tile) {
    const int64_t end = std::min(pixel + tile, pixels.end) * channels;
    for (int c = 0; c < channels; c += S::kLanes) visit(c, pixel * channels + c, end);
  }
}

template <class S>
void add_to(double* sums, typename S::Floats values) {
#pragma omp simd
  for (int lane = 0; lane < S::kLanes; ++lane) sums[lane] += values[lane];
}

template <class T, Skip kSkip>
void forward_group(Cpu& cpu, const BatchNormForward& kernel, int group) {
  constexpr int kBranches = branch_count(kSkip);
  const int channels = kernel.shape.channels;
  const Range pixels = kernel.shape.group_pixels(group);
  const int parts = cpu.threads_for(pixels.size() * channels);
  const Tables tables(cpu, channels);
  const T* x[] = {static_cast<const T*>(kernel.branches[0].x), static_cast<const T*>(kernel.branches[1].x)};

  if (kernel.shape.batch_statistics) {
    cpu.in_parallel(parts, [&]<class S>(S, int part) {
      tables.clear_sums(part);
      for (int b = 0; b < kBranches; ++b) {
        for_tiles<S>(pixels, part, parts, channels, [&](int c, int64_t first, int64_t end) {
          const auto pivot = S::load(x[b] + pixels.begin * channels + c);
          typename S::Floats sum{}, squares{};
          for (int64_t i = first; i < end; i += channels) {
            const auto offset = S::load(x[b] + i) - pivot;
            sum += offset;
            squares += offset * offset;
          }
          add_to<S>(tables.sum(part, 2 * b) + c, sum);
          add_to<S>(tables.sum(part, 2 * b + 1) + c, squares);
        });
      }
    });
  }

  for (int b = 0; b < kBranches; ++b) {
    const BatchNormForward::Branch& branch = kernel.branches[b];
    for (int c = 0; c < channels; ++c) {
      Moments& moments = branch.moments[group * channels + c];
      if (kernel.shape.batch_statistics) {
        const BatchStatistics batch(static_cast<float>(x[b][pixels.begin * channels + c]),
                                    tables.total(parts, 2 * b, c), tables.total(parts, 2 * b + 1, c), pixels.size());
        batch.fold_into(branch.running_updated[c], branch.running_updated[channels + c]);
        moments = moments_of(batch.mean, batch.variance);
      } else {
        moments = moments_of(branch.running[c], branch.running[channels + c]);
      }
      const Affine affine(moments, branch.weight[c], branch.bias[c]);
      tables.coefficient(2 * b)[c] = affine.scale;
      tables.coefficient(2 * b + 1)[c] = affine.shift;
    }
  }

  const auto* skip = static_cast<const T*>(kernel.skip);
  auto* y = static_cast<T*>(kernel.y);
  cpu.in_parallel(parts, [&]<class S>(S, int part) {
    for_tiles<S>(pixels, part, parts, channels, [&](int c, int64_t first, int64_t end) {
      typename S::Floats affine[2 * kBranches];
      for (int which = 0; which < 2 * kBranches; ++which) affine[which] = S::load(tables.coefficient(which) + c);
      for (int64_t i = first; i < end; i += channels) {
        auto sum = S::load(x[0] + i) * affine[0] + affine[1];
        if constexpr (kSkip == Skip::identity) sum += S::load(skip + i);
        if constexpr (kSkip == Skip::projection) sum += S::load(x[1] + i) * affine[2] + affine[3];
        S::store(y + i, relu(sum));
      }
    });
  });
}

// A branch's rows in the backward pass's tables. Only a lone branch needs kShift, so the second may overwrite it.
enum Coefficient { kMean, kOfG, kOfCentred, kConstant, kPerBranch, kShift = kPerBranch };

template <class T, Skip kSkip>
void backward_group(Cpu& cpu, const BatchNormBackward& kernel, int group) {
  constexpr int kBranches = branch_count(kSkip);
  const int channels = kernel.shape.channels;
  const Range pixels = kernel.shape.group_pixels(group);
  const int parts = cpu.threads_for(pixels.size() * channels);
  const Tables tables(cpu, channels);
  const T* x[] = {static_cast<const T*>(kernel.branches[0].x), static_cast<const T*>(kernel.branches[1].x)};
  const auto *dy = static_cast<const T*>(kernel.dy), *dy_extra = static_cast<const T*>(kernel.dy_extra);
  const auto* y = static_cast<const T*>(kernel.y);
  auto* stored_g = static_cast<T*>(kernel.g);
  const auto table = [&](int branch, Coefficient which) { return tables.coefficient(branch * kPerBranch + which); };

  for (int b = 0; b < kBranches; ++b) {
    const BatchNormBackward::Branch& branch = kernel.branches[b];
    for (int c = 0; c < channels; ++c) {
      const Moments moments = branch.moments[group * channels + c];
      const Affine affine(moments, branch.weight[c], branch.bias[c]);
      table(b, kMean)[c] = moments.mean;
      table(b, kOfG)[c] = affine.scale;
      if (kSkip == Skip::none) table(b, kShift)[c] = affine.shift;
    }
  }
  const auto gate = [&]<class S>(S, int c, int64_t i) {
    auto incoming = S::load(dy + i);
    if (dy_extra != nullptr) incoming += S::load(dy_extra + i);
    if constexpr (kSkip != Skip::none) return where_positive(S::load(y + i), incoming);
    return where_positive(S::load(x[0] + i) * S::load(table(0, kOfG) + c) + S::load(table(0, kShift) + c), incoming);
  };

  cpu.in_parallel(parts, [&]<class S>(S simd, int part) {
    tables.clear_sums(part);
    for_tiles<S>(pixels, part, parts, channels, [&](int c, int64_t first, int64_t end) {
      typename S::Floats sums[1 + kBranches] = {};
      for (int64_t i = first; i < end; i += channels) {
        const auto g = gate(simd, c, i);
        sums[0] += g;
        for (int b = 0; b < kBranches; ++b) sums[1 + b] += g * (S::load(x[b] + i) - S::load(table(b, kMean) + c));
        if constexpr (kSkip != Skip::none) S::store(stored_g + i, g);
      }
      for (int which = 0; which <= kBranches; ++which) add_to<S>(tables.sum(part, which) + c, sums[which]);
    });
  });

  for (int b = 0; b < kBranches; ++b) {
    const BatchNormBackward::Branch& branch = kernel.branches[b];
    for (int c = 0; c < channels; ++c) {
      const Moments moments = branch.moments[group * channels + c];
      const float sum_g = tables.total(parts, 0, c), sum_g_centred = tables.total(parts, 1 + b, c);
      const InputGradient gradient(kernel.shape, group, moments, branch.weight[c], sum_g, sum_g_centred);
      table(b, kOfCentred)[c] = gradient.of_centred;
      table(b, kConstant)[c] = gradient.constant;
      branch.dweight[c] = (group == 0 ? 0 : branch.dweight[c]) + sum_g_centred * moments.inverse_sd;
      branch.dbias[c] = (group == 0 ? 0 : branch.dbias[c]) + sum_g;
    }
  }

  cpu.in_parallel(parts, [&]<class S>(S simd, int part) {
    for_tiles<S>(pixels, part, parts, channels, [&](int c, int64_t first, int64_t end) {
      for (int b = 0; b < kBranches; ++b) {
        const auto mean = S::load(table(b, kMean) + c), of_g = S::load(table(b, kOfG) + c);
        const auto of_centred = S::load(table(b, kOfCentred) + c), constant = S::load(table(b, kConstant) + c);
        auto* dx = static_cast<T*>(kernel.branches[b].dx);
        for (int64_t i = first; i < end; i += channels) {
          const auto g = kSkip == Skip::none ? gate(simd, c, i) : S::load(stored_g + i);
          S::store(dx + i, of_g * g + of_centred * (S::load(x[b] + i) - mean) + constant);
        }
      }
    });
  });
}

}  // namespace

size_t prepare(Cpu& cpu, const BatchNormForward& kernel) { return Tables::bytes(cpu, kernel.shape.channels); }
size_t prepare(Cpu& cpu, const BatchNormBackward& kernel) { return Tables::bytes(cpu, kernel.shape.channels); }

void run(Cpu& cpu, const BatchNormForward& kernel) {
  specialize(kernel.shape, [&]<class T, Skip kSkip>() {
    for (int group = 0; group < kernel.shape.groups.count(); ++group) forward_group<T, kSkip>(cpu, kernel, group);
  });
}

void run(Cpu& cpu, const BatchNormBackward& kernel) {
  specialize(kernel.shape, [&]<class T, Skip kSkip>() {
    for (int group = 0; group < kernel.shape.groups.count(); ++group) backward_group<T, kSkip>(cpu, kernel, group);
  });
}

}  // namespace holdfast::kernels

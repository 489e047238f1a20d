// BatchNorm on the CPU; batch_norm.h has the formulas. Each direction reads the data twice, to sum and then to apply.
#include "kernels/backend/cpu/cpu.h"
#include "kernels/norm/batch_norm.h"

namespace holdfast::kernels {
namespace {

constexpr int kSums = 4, kCoefficients = 8;  // per group and channel, at most
constexpr int kMostGroups = 4;               // in a round
constexpr size_t kCachedBytes = 8 << 20;

// Some groups, read together. Small maps take all theirs in one round, so that each thread keeps the images that it
// had in the convolution before. Large ones take a group at a time, so that the second read comes from cache.
class Round {
 public:
  // For each group: rows of coefficients, then each thread's rows of sums. A thread adds up to a million tiles in a
  // row, so those are doubles.
  static size_t bytes_per_group(const Cpu& cpu, int channels) {
    return channels * (sizeof(float) * kCoefficients + sizeof(double) * kSums * cpu.threads());
  }

  Round(const Cpu& cpu, const BatchNormShape& shape, Range groups)
      : cpu_(cpu), shape_(shape), groups_(groups), tile_(std::max(8, 512 / shape.channels)) {
    for (int group = groups.begin; group < groups.end; ++group) tiles_ += tiles_in(group);
    parts_ = cpu.threads_for(tiles_ * tile_ * shape.channels);
  }

  float* coefficients(int group) const {
    return reinterpret_cast<float*>(cpu_.workspace + (group - groups_.begin) * bytes_per_group(cpu_, shape_.channels));
  }
  double total(int group, int which, int channel) const {
    double all = 0;
    for (int part = 0; part < parts_; ++part) all += sums(group, part)[which * shape_.channels + channel];
    return all;
  }

  // visit(group, branch, channel).
  template <class Visit>
  void for_channels(const Visit& visit) const {
    for (int group = groups_.begin; group < groups_.end; ++group) {
      for (int branch = 0; branch < branch_count(shape_.skip); ++branch) {
        for (int c = 0; c < shape_.channels; ++c) visit(group, branch, c);
      }
    }
  }

  // One vector of channels in a few pixels, whose offsets run from `first` to `end` in steps of `channels`. A few
  // pixels amortise the per-channel loads, and still read memory nearly in order.
  struct Tile {
    int64_t first, end, first_of_group;
    int channels;
    const float* coefficients;
    double* sums;

    template <class S>
    typename S::Floats coefficient(S /*simd*/, int which) const {
      return S::load(coefficients + which * channels);
    }
    template <class Vector>
    void add_to_sum(int which, Vector values) const {
      double* row = sums + which * channels;
#pragma omp simd
      for (size_t lane = 0; lane < sizeof values / sizeof(float); ++lane) row[lane] += values[lane];
    }
  };

  // visit(simd, tile), with the sums starting from zero. Tiles are the same for any number of threads, and so is their
  // rounding.
  template <class Visit>
  void for_tiles(const Visit& visit) const {
    cpu_.in_parallel(parts_, [&]<class S>(S simd, int part) {
      const int channels = shape_.channels;
      Range own = Range{0, tiles_}.part(part, parts_);
      for (int group = groups_.begin; group < groups_.end; ++group) {
        const Range pixels = shape_.group_pixels(group), tiles = own.intersect({0, tiles_in(group)});
        const float* table = coefficients(group);
        double* own_sums = sums(group, part);
        std::fill_n(own_sums, kSums * channels, 0.0);
        for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
          const int64_t pixel = pixels.begin + tile * tile_, end = std::min(pixel + tile_, pixels.end) * channels;
          for (int c = 0; c < channels; c += S::kLanes) {
            visit(simd,
                  Tile{pixel * channels + c, end, pixels.begin * channels + c, channels, table + c, own_sums + c});
          }
        }
        own = {own.begin - tiles_in(group), own.end - tiles_in(group)};
      }
    });
  }

 private:
  int64_t tiles_in(int group) const { return ceil_div(shape_.group_pixels(group).size(), tile_); }
  double* sums(int group, int part) const {
    return reinterpret_cast<double*>(coefficients(group) + kCoefficients * shape_.channels) +
           part * kSums * shape_.channels;
  }

  const Cpu& cpu_;
  const BatchNormShape& shape_;
  Range groups_;
  int tile_, parts_;
  int64_t tiles_ = 0;
};

template <class Visit>
void for_rounds(const Cpu& cpu, const BatchNormShape& shape, const Visit& visit) {
  const int groups = shape.groups.count();
  const bool is_small = shape.group_pixels(groups).end * shape.channels * size_of(shape.dtype) <= kCachedBytes;
  for (int first = 0, step = is_small ? kMostGroups : 1; first < groups; first += step) {
    visit(Round(cpu, shape, {first, std::min(first + step, groups)}));
  }
}

template <class T, Skip kSkip>
void forward(const Round& round, const BatchNormForward& kernel) {
  constexpr int kBranches = branch_count(kSkip);
  const int channels = kernel.shape.channels;
  const T* x[] = {static_cast<const T*>(kernel.branches[0].x), static_cast<const T*>(kernel.branches[1].x)};

  if (kernel.shape.batch_statistics) {
    round.for_tiles([&]<class S>(S, const Round::Tile& tile) {
      for (int b = 0; b < kBranches; ++b) {
        const auto pivot = S::load(x[b] + tile.first_of_group);
        typename S::Floats sum{}, squares{};
        for (int64_t i = tile.first; i < tile.end; i += tile.channels) {
          const auto offset = S::load(x[b] + i) - pivot;
          sum += offset;
          squares += offset * offset;
        }
        tile.add_to_sum(2 * b, sum);
        tile.add_to_sum(2 * b + 1, squares);
      }
    });
  }

  round.for_channels([&](int group, int b, int c) {
    const BatchNormForward::Branch& branch = kernel.branches[b];
    Moments& moments = branch.moments[group * channels + c];
    if (kernel.shape.batch_statistics) {
      const Range pixels = kernel.shape.group_pixels(group);
      const BatchStatistics batch(static_cast<float>(x[b][pixels.begin * channels + c]), round.total(group, 2 * b, c),
                                  round.total(group, 2 * b + 1, c), pixels.size());
      batch.fold_into(branch.running_updated[c], branch.running_updated[channels + c]);
      moments = moments_of(batch.mean, batch.variance);
    } else {
      moments = moments_of(branch.running[c], branch.running[channels + c]);
    }
    const Affine affine(moments, branch.weight[c], branch.bias[c]);
    round.coefficients(group)[2 * b * channels + c] = affine.scale;
    round.coefficients(group)[(2 * b + 1) * channels + c] = affine.shift;
  });

  const auto* skip = static_cast<const T*>(kernel.skip);
  auto* y = static_cast<T*>(kernel.y);
  round.for_tiles([&]<class S>(S simd, const Round::Tile& tile) {
    typename S::Floats affine[2 * kBranches];
    for (int which = 0; which < 2 * kBranches; ++which) affine[which] = tile.coefficient(simd, which);
    for (int64_t i = tile.first; i < tile.end; i += tile.channels) {
      auto sum = S::load(x[0] + i) * affine[0] + affine[1];
      if constexpr (kSkip == Skip::identity) sum += S::load(skip + i);
      if constexpr (kSkip == Skip::projection) sum += S::load(x[1] + i) * affine[2] + affine[3];
      S::store(y + i, relu(sum));
    }
  });
}

// A branch's coefficients in the backward pass. Only a lone branch needs kShift, so it takes the second's place.
enum Coefficient { kMean, kOfG, kOfCentred, kConstant, kPerBranch, kShift = kPerBranch };

template <class T, Skip kSkip>
void backward(const Round& round, const BatchNormBackward& kernel) {
  constexpr int kBranches = branch_count(kSkip);
  const int channels = kernel.shape.channels;
  const T* x[] = {static_cast<const T*>(kernel.branches[0].x), static_cast<const T*>(kernel.branches[1].x)};
  const auto *dy = static_cast<const T*>(kernel.dy), *dy_extra = static_cast<const T*>(kernel.dy_extra);
  const auto* y = static_cast<const T*>(kernel.y);
  auto* stored_g = static_cast<T*>(kernel.g);
  const auto row = [&](int group, int b, Coefficient which) {
    return round.coefficients(group) + (b * kPerBranch + which) * channels;
  };

  round.for_channels([&](int group, int b, int c) {
    const BatchNormBackward::Branch& branch = kernel.branches[b];
    const Moments moments = branch.moments[group * channels + c];
    const Affine affine(moments, branch.weight[c], branch.bias[c]);
    row(group, b, kMean)[c] = moments.mean;
    row(group, b, kOfG)[c] = affine.scale;
    if (kSkip == Skip::none) row(group, b, kShift)[c] = affine.shift;
  });
  const auto gate = [&]<class S>(S simd, const Round::Tile& tile, int64_t i) {
    auto incoming = S::load(dy + i);
    if (dy_extra != nullptr) incoming += S::load(dy_extra + i);
    if constexpr (kSkip != Skip::none) return where_positive(S::load(y + i), incoming);
    return where_positive(S::load(x[0] + i) * tile.coefficient(simd, kOfG) + tile.coefficient(simd, kShift), incoming);
  };

  round.for_tiles([&]<class S>(S simd, const Round::Tile& tile) {
    typename S::Floats sums[1 + kBranches] = {};
    for (int64_t i = tile.first; i < tile.end; i += tile.channels) {
      const auto g = gate(simd, tile, i);
      sums[0] += g;
      for (int b = 0; b < kBranches; ++b)
        sums[1 + b] += g * (S::load(x[b] + i) - tile.coefficient(simd, b * kPerBranch + kMean));
      if constexpr (kSkip != Skip::none) S::store(stored_g + i, g);
    }
    for (int which = 0; which <= kBranches; ++which) tile.add_to_sum(which, sums[which]);
  });

  round.for_channels([&](int group, int b, int c) {
    const BatchNormBackward::Branch& branch = kernel.branches[b];
    const Moments moments = branch.moments[group * channels + c];
    const float sum_g = round.total(group, 0, c), sum_g_centred = round.total(group, 1 + b, c);
    const InputGradient gradient(kernel.shape, group, moments, branch.weight[c], sum_g, sum_g_centred);
    row(group, b, kOfCentred)[c] = gradient.of_centred;
    row(group, b, kConstant)[c] = gradient.constant;
    branch.dweight[c] = (group == 0 ? 0 : branch.dweight[c]) + sum_g_centred * moments.inverse_sd;
    branch.dbias[c] = (group == 0 ? 0 : branch.dbias[c]) + sum_g;
  });

  round.for_tiles([&]<class S>(S simd, const Round::Tile& tile) {
    for (int b = 0; b < kBranches; ++b) {
      const auto of = [&](Coefficient which) { return tile.coefficient(simd, b * kPerBranch + which); };
      const auto mean = of(kMean), of_g = of(kOfG), of_centred = of(kOfCentred), constant = of(kConstant);
      auto* dx = static_cast<T*>(kernel.branches[b].dx);
      for (int64_t i = tile.first; i < tile.end; i += tile.channels) {
        const auto g = kSkip == Skip::none ? gate(simd, tile, i) : S::load(stored_g + i);
        S::store(dx + i, of_g * g + of_centred * (S::load(x[b] + i) - mean) + constant);
      }
    }
  });
}

}  // namespace

size_t prepare(Cpu& cpu, const BatchNormForward& kernel) {
  return kMostGroups * Round::bytes_per_group(cpu, kernel.shape.channels);
}
size_t prepare(Cpu& cpu, const BatchNormBackward& kernel) {
  return kMostGroups * Round::bytes_per_group(cpu, kernel.shape.channels);
}

void run(Cpu& cpu, const BatchNormForward& kernel) {
  specialize(kernel.shape, [&]<class T, Skip kSkip>() {
    for_rounds(cpu, kernel.shape, [&](const Round& round) { forward<T, kSkip>(round, kernel); });
  });
}

void run(Cpu& cpu, const BatchNormBackward& kernel) {
  specialize(kernel.shape, [&]<class T, Skip kSkip>() {
    for_rounds(cpu, kernel.shape, [&](const Round& round) { backward<T, kSkip>(round, kernel); });
  });
}

}  // namespace holdfast::kernels

// Losses in which each row of the logits z[rows, columns] stands alone. One launch gives the loss and its gradient. A
// row comes from memory once and from cache after that. Targets are constants, of z's dtype; arithmetic is fp32.
#pragma once

#include <concepts>

#include "kernels/loss/thread_group.h"

namespace holdfast::kernels {

// A loss adds of_row(group, i), which writes row i of dz and returns that row's loss. `loss` is their mean.
struct RowLoss : LogitsShape {
  const void* z;
  float* loss;
  void* dz;

  bool operator==(const RowLoss&) const = default;
};

// On the GPU a row gets the narrowest group that takes it in one go, up to a warp.
struct RowLossGrid {
  static constexpr int kThreads = 512;

  int width = 1, blocks;

  explicit RowLossGrid(const RowLoss& loss) {
    while (width < 32 && int64_t{width} * kPack < loss.columns) width *= 2;
    blocks = ceil_div(loss.rows, kThreads / width);
  }
};

inline int launches(const RowLoss& loss) { return RowLossGrid(loss).blocks > 1 ? 2 : 1; }

size_t prepare(Cpu& cpu, const RowLoss& loss);
size_t prepare(Cuda& cuda, const RowLoss& loss);
template <std::derived_from<RowLoss> Kernel>
void run(Cpu& cpu, const Kernel& kernel);
template <std::derived_from<RowLoss> Kernel>
void run(Cuda& cuda, const Kernel& kernel);

// (value - the row's largest) / temperature. With that subtracted first, huge logits lose no precision.
struct Exponent {
  float max, inverse_temperature;

  template <class V>
  HF_HD V operator()(V value) const {
    return (value - max) * inverse_temperature;
  }
};

// softmax = values / sum.
template <class ThreadGroup>
HF_HD auto exponentials(const ThreadGroup& group, int slot, Row row, Exponent exponent) {
  return group.cache(
      slot, [exponent](auto value) { return exp_of(exponent(value)); }, row);
}

// loss = mean over rows of -log softmax(z)[label];  dz = (softmax(z) - onehot(label)) / rows.
struct CrossEntropy : RowLoss {
  const int32_t* labels;

  template <class ThreadGroup>
  HF_HD float of_row(const ThreadGroup& group, int i) const {
    const Exponent exponent{group.max(row(z, i)), 1};
    const auto p = exponentials(group, 0, row(z, i), exponent);
    const float label = static_cast<float>(labels[i]), share = 1.0f / rows, p_share = share / p.sum;
    const auto element = [&](auto value, auto exponential, auto column) {
      return written(if_equal(column, label, exponential * p_share - share, exponential * p_share),
                     if_equal(column, label, exponent(value), decltype(value){}));
    };
    const float at_label = group.write_and_sum(row(dz, i), element, row(z, i), p.values, ColumnNumbers{});
    return logf(p.sum) - at_label;
  }
  bool operator==(const CrossEntropy&) const = default;
};

// With p = softmax(z / T) and q = softmax(target / T):
// loss = mean over rows of sum q (log q - log p);  dz = (p - q) / (rows T).  There is no factor T^2.
struct LogitKl : RowLoss {
  const void* target;
  float temperature;

  template <class ThreadGroup>
  HF_HD float of_row(const ThreadGroup& group, int i) const {
    const Exponent student{group.max(row(z, i)), 1 / temperature}, teacher{group.max(row(target, i)), 1 / temperature};
    const auto p = exponentials(group, 0, row(z, i), student), q = exponentials(group, 1, row(target, i), teacher);
    const float p_share = 1 / (p.sum * rows * temperature), q_share = 1 / (q.sum * rows * temperature);
    const auto element = [&](auto value, auto wanted, auto of_p, auto of_q) {
      return written(of_p * p_share - of_q * q_share,
                     if_equal(of_q, 0.0f, of_q, of_q * (teacher(wanted) - student(value))));
    };
    const float weighted = group.write_and_sum(row(dz, i), element, row(z, i), row(target, i), p.values, q.values);
    return weighted / q.sum + logf(p.sum / q.sum);
  }
  bool operator==(const LogitKl&) const = default;
};

// loss = mean over rows and columns of (z - target)^2;  dz = 2 (z - target) / (rows columns).
struct LogitMse : RowLoss {
  const void* target;

  template <class ThreadGroup>
  HF_HD float of_row(const ThreadGroup& group, int i) const {
    const float slope = 2.0f / rows / columns;
    const auto element = [&](auto a, auto b) { return written((a - b) * slope, (a - b) * (a - b)); };
    return group.write_and_sum(row(dz, i), element, row(z, i), row(target, i)) / columns;
  }
  bool operator==(const LogitMse&) const = default;
};

// loss = mean over rows of |z - target|;  dz = (z - target) / (rows |z - target|), or 0 for an equal row.
struct LogitRowNorm : RowLoss {
  const void* target;

  template <class ThreadGroup>
  HF_HD float of_row(const ThreadGroup& group, int i) const {
    const float norm = sqrtf(group.sum([](auto a, auto b) { return (a - b) * (a - b); }, row(z, i), row(target, i)));
    const float slope = norm == 0 ? 0 : 1 / (rows * norm);
    const auto element = [&](auto a, auto b) { return written((a - b) * slope); };
    group.write_and_sum(row(dz, i), element, row(z, i), row(target, i));
    return norm;
  }
  bool operator==(const LogitRowNorm&) const = default;
};

}  // namespace holdfast::kernels

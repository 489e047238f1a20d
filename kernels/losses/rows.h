// Losses in which each row of the logits z[rows, columns] stands alone. One launch gives the loss and its gradient. A
// row comes from memory once and from cache after that. Targets are constants, of z's dtype; arithmetic is fp32.
#pragma once

#include <concepts>

#include "kernels/losses/team.h"

namespace holdfast::kernels {

// A loss adds of_row(team, i), which writes row i of dz and returns that row's loss. `loss` is their mean.
struct RowLoss : LogitsShape {
  const void* z;
  float* loss;
  void* dz;

  bool operator==(const RowLoss&) const = default;
};

template <std::derived_from<RowLoss> Kernel>
size_t prepare(auto& /*context*/, const Kernel& kernel) {
  return kernel.rows * sizeof(float);
}
template <std::derived_from<RowLoss> Kernel>
void run(Cpu& cpu, const Kernel& kernel);
template <std::derived_from<RowLoss> Kernel>
void run(Cuda& cuda, const Kernel& kernel);

// log softmax(values / temperature) of one row. The maximum is subtracted first, so huge logits lose no precision.
struct LogSoftmax {
  float inverse_temperature, max, log_sum = 0;

  template <class Team>
  HF_HD LogSoftmax(const Team& team, Row row, float temperature)
      : inverse_temperature(1 / temperature), max(team.max(row)) {
    log_sum = logf(team.sum([&](auto value) { return exp_of((value - max) * inverse_temperature); }, row));
  }
  template <class V>
  HF_HD V operator()(V value) const {
    return (value - max) * inverse_temperature - log_sum;
  }
};

// loss = mean over rows of -log softmax(z)[label];  dz = (softmax(z) - onehot(label)) / rows.
struct CrossEntropy : RowLoss {
  const int32_t* labels;

  template <class Team>
  HF_HD float of_row(const Team& team, int i) const {
    const LogSoftmax log_softmax(team, row(z, i), 1);
    const float label = static_cast<float>(labels[i]), share = 1.0f / rows;
    const auto element = [&](auto value, auto column) {
      const auto log_p = log_softmax(value), p = exp_of(log_p);
      return written(if_equal(column, label, p - 1, p) * share, if_equal(column, label, -log_p, decltype(value){}));
    };
    return team.write_and_sum(row(dz, i), element, row(z, i), ColumnNumbers{});
  }
  bool operator==(const CrossEntropy&) const = default;
};

// With p = softmax(z / T) and q = softmax(target / T):
// loss = mean over rows of sum q (log q - log p);  dz = (p - q) / (rows T).  There is no factor T^2.
struct LogitKl : RowLoss {
  const void* target;
  float temperature;

  template <class Team>
  HF_HD float of_row(const Team& team, int i) const {
    const LogSoftmax student(team, row(z, i), temperature), teacher(team, row(target, i), temperature);
    const float share = 1 / (rows * temperature);
    const auto element = [&](auto value, auto wanted) {
      const auto log_p = student(value), log_q = teacher(wanted), q = exp_of(log_q);
      return written((exp_of(log_p) - q) * share, if_equal(q, 0.0f, q, q * (log_q - log_p)));
    };
    return team.write_and_sum(row(dz, i), element, row(z, i), row(target, i));
  }
  bool operator==(const LogitKl&) const = default;
};

// loss = mean over rows and columns of (z - target)^2;  dz = 2 (z - target) / (rows columns).
struct LogitMse : RowLoss {
  const void* target;

  template <class Team>
  HF_HD float of_row(const Team& team, int i) const {
    const float slope = 2.0f / rows / columns;
    const auto element = [&](auto a, auto b) { return written((a - b) * slope, (a - b) * (a - b)); };
    return team.write_and_sum(row(dz, i), element, row(z, i), row(target, i)) / columns;
  }
  bool operator==(const LogitMse&) const = default;
};

// loss = mean over rows of |z - target|;  dz = (z - target) / (rows |z - target|), or 0 for an equal row.
struct LogitRowNorm : RowLoss {
  const void* target;

  template <class Team>
  HF_HD float of_row(const Team& team, int i) const {
    const float norm = sqrtf(team.sum([](auto a, auto b) { return (a - b) * (a - b); }, row(z, i), row(target, i)));
    const float slope = norm == 0 ? 0 : 1 / (rows * norm);
    const auto element = [&](auto a, auto b) { return written((a - b) * slope); };
    team.write_and_sum(row(dz, i), element, row(z, i), row(target, i));
    return norm;
  }
  bool operator==(const LogitRowNorm&) const = default;
};

}  // namespace holdfast::kernels

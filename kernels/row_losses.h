// Losses in which each row of the logits z[rows, columns] stands alone. Targets are constants.
#pragma once

#include <cmath>

#include "kernels/loss.h"

namespace holdfast::kernels {

struct RowLoss {
  static constexpr int kPhases = 1;

  int rows, columns;
  const float* z;
  float *loss, *dz;

  HF_HD int64_t row_work() const { return columns; }
  HF_HD int64_t scratch_floats() const { return 0; }
  HF_HD int64_t start(int row) const { return int64_t{row} * columns; }
  bool operator==(const RowLoss&) const = default;
};

// log softmax(values / temperature) of one row. The maximum is subtracted first, so huge logits lose no precision.
struct LogSoftmax {
  const float* values;
  float inverse_temperature, max = -INFINITY, log_sum = 0;

  template <class Team>
  HF_HD LogSoftmax(Team team, const float* row, int columns, float temperature)
      : values(row), inverse_temperature(1 / temperature) {
    for (int c = team.lane; c < columns; c += team.size) max = fmaxf(max, values[c]);
    max = team.max(max);
    float sum = 0;
    for (int c = team.lane; c < columns; c += team.size) sum += expf((*this)[c]);
    log_sum = logf(team.sum(sum));
  }
  HF_HD float operator[](int column) const { return (values[column] - max) * inverse_temperature - log_sum; }
};

// loss = mean over rows of -log softmax(z)[label];  dz = (softmax(z) - onehot(label)) / rows.
struct CrossEntropy : RowLoss {
  const int32_t* labels;

  template <class Team>
  HF_HD float phase(int /*phase*/, Team team, int row, float* /*scratch*/) const {
    const LogSoftmax log_p(team, z + start(row), columns, 1);
    for (int c = team.lane; c < columns; c += team.size) {
      dz[start(row) + c] = (expf(log_p[c]) - (c == labels[row] ? 1 : 0)) / rows;
    }
    return -log_p[labels[row]] / rows;
  }
  bool operator==(const CrossEntropy&) const = default;
};

// With p = softmax(z / T) and q = softmax(target / T):
// loss = mean over rows of sum q (log q - log p);  dz = (p - q) / (rows T).  There is no factor T^2.
struct LogitKl : RowLoss {
  const float* target;
  float temperature;

  template <class Team>
  HF_HD float phase(int /*phase*/, Team team, int row, float* /*scratch*/) const {
    const LogSoftmax log_p(team, z + start(row), columns, temperature);
    const LogSoftmax log_q(team, target + start(row), columns, temperature);
    float sum = 0;
    for (int c = team.lane; c < columns; c += team.size) {
      const float q = expf(log_q[c]);
      if (q != 0) sum += q * (log_q[c] - log_p[c]);
      dz[start(row) + c] = (expf(log_p[c]) - q) / (rows * temperature);
    }
    return team.sum(sum) / rows;
  }
  bool operator==(const LogitKl&) const = default;
};

// loss = mean over rows and columns of (z - target)^2;  dz = 2 (z - target) / (rows columns).
struct LogitMse : RowLoss {
  const float* target;

  template <class Team>
  HF_HD float phase(int /*phase*/, Team team, int row, float* /*scratch*/) const {
    const float share = 1.0f / rows / columns;
    float sum = 0;
    for (int64_t i = start(row) + team.lane; i < start(row + 1); i += team.size) {
      const float difference = z[i] - target[i];
      sum += difference * difference;
      dz[i] = 2 * share * difference;
    }
    return team.sum(sum) * share;
  }
  bool operator==(const LogitMse&) const = default;
};

// loss = mean over rows of |z - target|;  dz = (z - target) / (rows |z - target|), or 0 for an equal row.
struct LogitRowNorm : RowLoss {
  const float* target;

  template <class Team>
  HF_HD float phase(int /*phase*/, Team team, int row, float* /*scratch*/) const {
    float sum = 0;
    for (int64_t i = start(row) + team.lane; i < start(row + 1); i += team.size) {
      sum += (z[i] - target[i]) * (z[i] - target[i]);
    }
    const float norm = sqrtf(team.sum(sum)), scale = norm == 0 ? 0 : 1 / (rows * norm);
    for (int64_t i = start(row) + team.lane; i < start(row + 1); i += team.size) dz[i] = (z[i] - target[i]) * scale;
    return norm / rows;
  }
  bool operator==(const LogitRowNorm&) const = default;
};

}  // namespace holdfast::kernels

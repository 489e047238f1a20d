// Losses over all pairs of rows, on rows scaled to unit length. Three phases: normalise; weigh each pair, which gives
// the loss and a rows x rows matrix; multiply that matrix back into the gradient. They need at least two rows.
#pragma once

#include <cmath>

#include "kernels/loss.h"

namespace holdfast::kernels {

// u_i = z_i / max(|z_i|, 1e-12) and a matrix of pair weights, laid out in a loss's scratch.
class UnitRows {
 public:
  HF_HD static int64_t floats(int rows, int columns) { return int64_t{rows} * (odd(columns) + odd(rows) + 1); }

  HF_HD UnitRows(float* scratch, int rows, int columns)
      : rows_(rows),
        columns_(columns),
        units_(scratch),
        weights_(units_ + int64_t{rows} * odd(columns)),
        norms_(weights_ + int64_t{rows} * odd(rows)) {}

  HF_HD float* operator[](int row) const { return units_ + int64_t{row} * odd(columns_); }
  HF_HD float& weight(int i, int j) const { return weights_[int64_t{i} * odd(rows_) + j]; }

  template <class Team>
  HF_HD void normalize(Team team, const float* z, int row) const {
    z += int64_t{row} * columns_;
    float sum = 0;
    for (int c = team.lane; c < columns_; c += team.size) sum += z[c] * z[c];
    const float norm = sqrtf(team.sum(sum)), divisor = norm < kSmallestNorm ? kSmallestNorm : norm;
    for (int c = team.lane; c < columns_; c += team.size) (*this)[row][c] = z[c] / divisor;
    if (team.lane == 0) norms_[row] = divisor;
  }

  // With g = the sum over j of pull(j, column): dz = (g - u (u . g)) / |z|, or g / 1e-12 where the norm was clamped.
  template <class Team, class Pull>
  HF_HD void write_gradient(Team team, int row, float* dz, Pull pull) const {
    dz += int64_t{row} * columns_;
    const float* u = (*this)[row];
    float along = 0;
    for (int c = team.lane; c < columns_; c += team.size) {
      float g = 0;
      for (int j = 0; j < rows_; ++j) g += pull(j, c);
      dz[c] = g;
      along += g * u[c];
    }
    along = team.sum(along);
    if (norms_[row] == kSmallestNorm) along = 0;
    for (int c = team.lane; c < columns_; c += team.size) dz[c] = (dz[c] - u[c] * along) / norms_[row];
  }

  HF_HD float dot(int i, int j) const {
    float sum = 0;
    for (int c = 0; c < columns_; ++c) sum += (*this)[i][c] * (*this)[j][c];
    return sum;
  }

  // From the differences: 2 - 2 u.v would be mostly rounding error for close rows.
  HF_HD float squared_distance(int i, int j) const {
    float sum = 0;
    for (int c = 0; c < columns_; ++c) sum += ((*this)[i][c] - (*this)[j][c]) * ((*this)[i][c] - (*this)[j][c]);
    return sum;
  }

 private:
  static constexpr float kSmallestNorm = 1e-12f;
  // An odd stride puts the rows that a warp reads together in different banks of shared memory.
  HF_HD static int odd(int count) { return count | 1; }

  int rows_, columns_;
  float *units_, *weights_, *norms_;
};

// Supervised contrastive loss (Khosla et al., 2020), one view:
//
//   s_ij = u_i . u_j / T       lse_i = log sum_{k != i} exp(s_ik)       loss = scale / N sum_ij W_ij (lse_i - s_ij)
//   G_ij = scale (a_i softmax_ij - W_ij) / (T N), a_i = sum_j W_ij      dL/du_i = sum_j (G_ij + G_ji) u_j
//
// With labels, W_ij = 1 / n_i for the n_i other rows of i's class; a row with none adds 0. With null labels,
// W_ij = 1 / N for every j, i included, which is what DARE's released code computes.
struct Supcon {
  static constexpr int kPhases = 3;

  int rows, columns;
  float temperature, scale;
  const float* z;
  const int32_t* labels;
  float *loss, *dz;

  HF_HD int64_t row_work() const { return int64_t{rows} * columns; }
  HF_HD int64_t scratch_floats() const { return UnitRows::floats(rows, columns); }

  template <class Team>
  HF_HD float phase(int phase, Team team, int i, float* scratch) const {
    const UnitRows u(scratch, rows, columns);
    if (phase == 1) return weigh_pairs(team, i, u);
    if (phase == 0) {
      u.normalize(team, z, i);
    } else {
      u.write_gradient(team, i, dz, [&](int j, int c) { return (u.weight(i, j) + u.weight(j, i)) * u[j][c]; });
    }
    return 0;
  }

  HF_HD bool is_positive(int i, int j) const { return labels == nullptr || (j != i && labels[j] == labels[i]); }

  template <class Team>
  HF_HD float weigh_pairs(Team team, int i, const UnitRows& u) const {
    float max = -INFINITY, positives = 0, sum = 0, total = 0;
    for (int j = team.lane; j < rows; j += team.size) {
      u.weight(i, j) = u.dot(i, j);
      if (j != i) max = fmaxf(max, u.weight(i, j));
      if (is_positive(i, j)) positives += 1;
    }
    max = team.max(max);
    positives = team.sum(positives);
    for (int j = team.lane; j < rows; j += team.size) {
      if (j != i) sum += expf((u.weight(i, j) - max) / temperature);
    }
    const float log_sum = logf(team.sum(sum));
    for (int j = team.lane; j < rows; j += team.size) {
      const float log_softmax = (u.weight(i, j) - max) / temperature - log_sum;
      const float softmax = j == i || positives == 0 ? 0 : expf(log_softmax), w = is_positive(i, j) ? 1 / positives : 0;
      total -= w * log_softmax;
      u.weight(i, j) = scale * (softmax - w) / (temperature * rows);
    }
    return scale * team.sum(total) / rows;
  }
  bool operator==(const Supcon&) const = default;
};

// DARE's discrepancy between two heads: the binary cross-entropy of their pairwise similarities. For i != j,
//
//   p = exp(-|u_i - u_j|^2)    q = exp(-|v_i - v_j|^2)    loss = -1 / N^2 sum p log(q + eps) + (1 - p) log(1 - q + eps)
//   A_ij = p (log(q + eps) - log(1 - q + eps)) / N^2             dL/du_i = 4 sum_j A_ij (u_i - u_j)
//   B_ij = q (p / (q + eps) - (1 - p) / (1 - q + eps)) / N^2     dL/dv_i = 4 sum_j B_ij (v_i - v_j)
//
// A squared distance under eps is clamped to it and passes no gradient.
struct Discrepancy {
  static constexpr int kPhases = 3;

  int rows, columns;
  const float *z1, *z2;
  float *loss, *dz1, *dz2;

  HF_HD int64_t row_work() const { return int64_t{2} * rows * columns; }
  HF_HD int64_t scratch_floats() const { return 2 * UnitRows::floats(rows, columns); }

  template <class Team>
  HF_HD float phase(int phase, Team team, int i, float* scratch) const {
    const UnitRows u(scratch, rows, columns), v(scratch + UnitRows::floats(rows, columns), rows, columns);
    if (phase == 1) return weigh_pairs(team, i, u, v);
    if (phase == 0) {
      u.normalize(team, z1, i);
      v.normalize(team, z2, i);
    } else {
      u.write_gradient(team, i, dz1, [&](int j, int c) { return u.weight(i, j) * (u[i][c] - u[j][c]); });
      v.write_gradient(team, i, dz2, [&](int j, int c) { return v.weight(i, j) * (v[i][c] - v[j][c]); });
    }
    return 0;
  }

  template <class Team>
  HF_HD float weigh_pairs(Team team, int i, const UnitRows& u, const UnitRows& v) const {
    constexpr float kEpsilon = 1e-12f;
    const float share = 1.0f / rows / rows;
    float total = 0;
    for (int j = team.lane; j < rows; j += team.size) {
      const float raw_d = u.squared_distance(i, j), raw_f = v.squared_distance(i, j);
      const float d = raw_d < kEpsilon ? kEpsilon : raw_d, f = raw_f < kEpsilon ? kEpsilon : raw_f;
      const float p = expf(-d), not_p = -expm1f(-d), q = expf(-f), not_q = -expm1f(-f);
      const float log_q = logf(q + kEpsilon), log_not_q = logf(not_q + kEpsilon);
      if (j != i) total -= p * log_q + not_p * log_not_q;
      u.weight(i, j) = raw_d < kEpsilon ? 0 : 4 * share * p * (log_q - log_not_q);
      v.weight(i, j) = raw_f < kEpsilon ? 0 : 4 * share * q * (p / (q + kEpsilon) - not_p / (not_q + kEpsilon));
    }
    return team.sum(total) * share;
  }
  bool operator==(const Discrepancy&) const = default;
};

}  // namespace holdfast::kernels

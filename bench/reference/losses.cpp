#include "bench/reference/losses.h"

#include <cmath>
#include <numeric>

namespace holdfast::reference {
namespace {

constexpr double kEpsilon = 1e-12;

double dot(const double* a, const double* b, int64_t count) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t c = 0; c < count; ++c) sum += a[c] * b[c];
  return sum;
}

double squared_distance(const double* a, const double* b, int64_t count) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t c = 0; c < count; ++c) sum += (a[c] - b[c]) * (a[c] - b[c]);
  return sum;
}

double log_sum_exp(const Values& values) {
  const double max = *std::max_element(values.begin(), values.end());
  double sum = 0;
  for (const double value : values) sum += std::exp(value - max);
  return max + std::log(sum);
}

Values log_softmax(const double* row, int64_t columns, double temperature) {
  Values values(row, row + columns);
  for (double& value : values) value /= temperature;
  const double normaliser = log_sum_exp(values);
  for (double& value : values) value -= normaliser;
  return values;
}

// The mean of of_row(i).
template <class OfRow>
double mean_over_rows(int64_t rows, const OfRow& of_row) {
  Values parts(rows);
#pragma omp parallel for schedule(static, 16) if (rows > 512)
  for (int64_t i = 0; i < rows; ++i) parts[i] = of_row(i);
  return std::accumulate(parts.begin(), parts.end(), 0.0) / static_cast<double>(rows);
}

// of_row(i, slopes) gives a row's loss and fills in its derivative.
template <class OfRow>
LossValues row_loss(const Logits& z, const OfRow& of_row) {
  LossValues result{mean_over_rows(z.rows(), [&](int64_t i) {
    Values unused(z.columns);
    return of_row(i, unused);
  })};
  Values slopes(z.columns);
  for (const int64_t i : z.wanted_rows) {
    of_row(i, slopes);
    for (const double slope : slopes) result.gradients[0].push_back(slope / static_cast<double>(z.rows()));
  }
  return result;
}

class UnitRows {
 public:
  UnitRows(Values values, int64_t columns) : columns_(columns), units_(std::move(values)) {
    for (double* row = units_.data(); row != units_.data() + units_.size(); row += columns) {
      norms_.push_back(std::max(std::sqrt(reference::dot(row, row, columns)), kEpsilon));
      for (int64_t c = 0; c < columns; ++c) row[c] /= norms_.back();
    }
  }

  const double* operator[](int64_t i) const { return &units_[i * columns_]; }
  double dot(int64_t i, int64_t j) const { return reference::dot((*this)[i], (*this)[j], columns_); }
  double distance(int64_t i, int64_t j) const { return squared_distance((*this)[i], (*this)[j], columns_); }

  // Appends dL/dz_i, given dL/du_i.
  void append_gradient(int64_t i, const Values& g, Values& gradients) const {
    const double* u = (*this)[i];
    const double along = norms_[i] == kEpsilon ? 0 : reference::dot(u, g.data(), columns_);
    for (int64_t c = 0; c < columns_; ++c) gradients.push_back((g[c] - u[c] * along) / norms_[i]);
  }

 private:
  int64_t columns_;
  Values units_, norms_;
};

}  // namespace

LossValues cross_entropy(const Logits& z, const Values& labels) {
  return row_loss(z, [&](int64_t i, Values& slopes) {
    const Values log_p = log_softmax(z.row(i), z.columns, 1);
    const auto label = static_cast<int64_t>(labels[i]);
    for (int64_t c = 0; c < z.columns; ++c) slopes[c] = std::exp(log_p[c]) - (c == label ? 1 : 0);
    return -log_p[label];
  });
}

LossValues logit_kl(const Logits& z, const Values& target, double temperature) {
  return row_loss(z, [&](int64_t i, Values& slopes) {
    const Values log_p = log_softmax(z.row(i), z.columns, temperature);
    const Values log_q = log_softmax(&target[i * z.columns], z.columns, temperature);
    double loss = 0;
    for (int64_t c = 0; c < z.columns; ++c) {
      loss += std::exp(log_q[c]) * (log_q[c] - log_p[c]);
      slopes[c] = (std::exp(log_p[c]) - std::exp(log_q[c])) / temperature;
    }
    return loss;
  });
}

LossValues logit_mse(const Logits& z, const Values& target) {
  const auto columns = static_cast<double>(z.columns);
  return row_loss(z, [&](int64_t i, Values& slopes) {
    const double* wanted = &target[i * z.columns];
    for (int64_t c = 0; c < z.columns; ++c) slopes[c] = 2 * (z.row(i)[c] - wanted[c]) / columns;
    return squared_distance(z.row(i), wanted, z.columns) / columns;
  });
}

LossValues logit_row_norm(const Logits& z, const Values& target) {
  return row_loss(z, [&](int64_t i, Values& slopes) {
    const double* wanted = &target[i * z.columns];
    const double norm = std::sqrt(squared_distance(z.row(i), wanted, z.columns));
    for (int64_t c = 0; c < z.columns; ++c) slopes[c] = norm == 0 ? 0 : (z.row(i)[c] - wanted[c]) / norm;
    return norm;
  });
}

LossValues supcon(const Logits& z, const Values& labels, double temperature) {
  const int64_t rows = z.rows();
  if (rows < 2) return {0, {Values(z.wanted_rows.size() * z.columns)}};
  const UnitRows u(z.values, z.columns);
  const auto is_positive = [&](int64_t i, int64_t j) { return labels.empty() || (i != j && labels[i] == labels[j]); };
  Values normalisers(rows), positives(rows);
  LossValues result{mean_over_rows(rows, [&](int64_t i) {
    Values others;
    double attraction = 0, count = 0;
    for (int64_t j = 0; j < rows; ++j) {
      const double similarity = u.dot(i, j) / temperature;
      if (j != i) others.push_back(similarity);
      if (is_positive(i, j)) attraction += similarity, count += 1;
    }
    normalisers[i] = log_sum_exp(others);
    positives[i] = count;
    return count == 0 ? 0 : normalisers[i] - attraction / count;
  })};

  // Of row i's loss, by its similarity to j.
  const auto slope = [&](int64_t i, int64_t j, double similarity) {
    if (positives[i] == 0) return 0.0;
    return (i == j ? 0 : std::exp(similarity - normalisers[i])) - (is_positive(i, j) ? 1 / positives[i] : 0);
  };
  for (const int64_t i : z.wanted_rows) {
    Values g(z.columns);
    for (int64_t j = 0; j < rows; ++j) {
      const double similarity = u.dot(i, j) / temperature;
      const double weight =
          (slope(i, j, similarity) + slope(j, i, similarity)) / temperature / static_cast<double>(rows);
      for (int64_t c = 0; c < z.columns; ++c) g[c] += weight * u[j][c];
    }
    u.append_gradient(i, g, result.gradients[0]);
  }
  return result;
}

LossValues discrepancy(const Logits& z1, const Values& z2) {
  struct Pair {
    double loss, slopes[2];  // by each head's squared distance
  };
  const UnitRows heads[] = {{z1.values, z1.columns}, {z2, z1.columns}};
  const auto pair = [&](int64_t i, int64_t j) {
    const double d = std::max(heads[0].distance(i, j), kEpsilon), f = std::max(heads[1].distance(i, j), kEpsilon);
    const double p = std::exp(-d), not_p = -std::expm1(-d), q = std::exp(-f), not_q = -std::expm1(-f);
    const double log_q = std::log(q + kEpsilon), log_not_q = std::log(not_q + kEpsilon);
    return Pair{-p * log_q - not_p * log_not_q,
                {d == kEpsilon ? 0 : p * (log_q - log_not_q),
                 f == kEpsilon ? 0 : q * (p / (q + kEpsilon) - not_p / (not_q + kEpsilon))}};
  };

  const auto rows = static_cast<double>(z1.rows());
  LossValues result{mean_over_rows(z1.rows(), [&](int64_t i) {
    double loss = 0;
    for (int64_t j = 0; j < i; ++j) loss += 2 * pair(i, j).loss;
    return loss / rows;
  })};
  for (const int64_t i : z1.wanted_rows) {
    Values g[] = {Values(z1.columns), Values(z1.columns)};
    for (int64_t j = 0; j < z1.rows(); ++j) {
      const Pair terms = pair(i, j);
      for (int head = 0; head < 2; ++head) {
        const double weight = 4 * terms.slopes[head] / (rows * rows);
        for (int64_t c = 0; c < z1.columns; ++c) g[head][c] += weight * (heads[head][i][c] - heads[head][j][c]);
      }
    }
    for (int head = 0; head < 2; ++head) heads[head].append_gradient(i, g[head], result.gradients[head]);
  }
  return result;
}

}  // namespace holdfast::reference

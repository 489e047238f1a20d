// Losses over all pairs of rows, on rows scaled to unit length: u_i = z_i / max(|z_i|, 1e-12). They need two rows.
//
// Each turns a pair's dot products into a term of the loss and a symmetric weight per head, so that
//
//   loss = loss_scale sum_ij term_ij        dL/du_i = gradient_scale pull_i        pull_i = sum_j weight_ij u_j
//
// This file has what happens to one pair, and pair_rows.h what happens to one row. The loops round them are
// pairs_cpu.cpp, small_pairs.cuh and tiled_pairs.cuh.
#pragma once

#include <concepts>

#include "kernels/loss/form.h"
#include "kernels/loss/thread_group.h"

namespace holdfast::kernels {

template <int kHeadCount>
struct PairLoss : LogitsShape {
  static constexpr int kHeads = kHeadCount;

  const void* z[kHeads];
  void* dz[kHeads];
  float* loss;
  PairForm form;

  bool operator==(const PairLoss&) const = default;
};

template <class Kernel>
concept OverPairs = std::derived_from<Kernel, PairLoss<Kernel::kHeads>>;

template <OverPairs Kernel>
size_t prepare(Cpu& cpu, const Kernel& kernel);
template <OverPairs Kernel>
size_t prepare(Cuda& cuda, const Kernel& kernel);
template <OverPairs Kernel>
void run(Cpu& cpu, const Kernel& kernel);
template <OverPairs Kernel>
void run(Cuda& cuda, const Kernel& kernel);

// The GPU's small form keeps, per head and row, u_i and then its pairs. An odd stride puts the rows that a warp reads
// together in different banks.
HF_HD int64_t small_form_stride(int rows, int64_t columns) { return (columns + rows) | 1; }
constexpr int kSmallFormSharedFloats = 11 * 1024;  // under the 48 KB that every card gives a block

template <OverPairs Kernel>
int64_t small_form_floats(const Kernel& kernel) {
  return small_form_stride(kernel.rows, kernel.columns) * Kernel::kHeads * kernel.rows;
}

template <OverPairs Kernel>
bool is_small_on_gpu(const Kernel& kernel) {
  return kernel.form == PairForm::automatic ? small_form_floats(kernel) <= kSmallFormSharedFloats
                                            : kernel.form == PairForm::small;
}

template <OverPairs Kernel>
int launches(const Kernel& kernel) {
  return is_small_on_gpu(kernel) ? 1 : Kernel::kHasSoftmax ? 6 : 4;
}

// Stands for the dot product on the diagonal and in a tile's padding. Such a pair adds nothing.
constexpr float kNoPair = -4;

template <class V>
HF_HD V one_if_pair(V dot) {
  return if_equal(dot, kNoPair, V{}, V{} + 1);
}

// What a pair needs to know of each of its rows.
template <class V>
struct Anchor {
  V is_unit;       // 0 if a norm was clamped, else 1
  V label;         // its bits
  V max, log_sum;  // of the row's softmax; see Neighbours
  V share;         // 1 / its positives, or 0
};

template <class V, int kHeads>
struct PairTerms {
  V loss, weights[kHeads];
  V is_close = V{};  // 1 if dot products cannot tell the rows apart: the rest is then 0, and close_pair() takes over
};

template <class V>
HF_HD V one_if_positive(V dot, V label, V other_label) {
  return if_equal(bits_of(label), bits_of(other_label), one_if_pair(dot), V{});
}

// The other rows that one row has met so far: sum = the sum of exp((dot - max) / T). The running maximum keeps it in
// range at any temperature.
template <class V>
struct Neighbours {
  V max = V{} - 2, sum = V{}, positives = V{};

  HF_HD void raise_max(V dot, float inverse_temperature) {
    const V raised = larger_of(max, dot);
    sum *= exp_of((max - raised) * inverse_temperature);
    max = raised;
  }
  // `max` must already be at least `dot`.
  HF_HD void add(V dot, V label, V other_label, float inverse_temperature) {
    sum += one_if_pair(dot) * exp_of((dot - max) * inverse_temperature);
    positives += one_if_positive(dot, label, other_label);
  }
  HF_HD void merge(Neighbours other, float inverse_temperature) {
    raise_max(other.max, inverse_temperature);
    other.raise_max(max, inverse_temperature);
    sum += other.sum;
    positives += other.positives;
  }
};

// Supervised contrastive loss (Khosla et al., 2020), one view:
//
//   s_ij = u_i . u_j / T       lse_i = log sum_{k != i} exp(s_ik)       loss = scale / N sum_ij W_ij (lse_i - s_ij)
//   G_ij = a_i softmax_ij - W_ij, a_i = sum_j W_ij                      dL/du_i = scale / (T N) sum_j (G_ij + G_ji) u_j
//
// With labels, W_ij = 1 / n_i for the n_i other rows of i's class; a row with none adds 0. With null labels,
// W_ij = 1 / N for every j, i included, which is what DARE's released code computes.
struct Supcon : PairLoss<1> {
  static constexpr bool kHasSoftmax = true;  // so a first pass over the pairs must gather each row's Neighbours
  static constexpr float kLargestWeight = 2;

  const int32_t* labels;
  float inverse_temperature, scale;

  HF_HD float loss_scale() const { return scale / rows; }
  HF_HD float gradient_scale() const { return scale * inverse_temperature / rows; }

  template <class V>
  HF_HD V log_softmax(V dot, const Anchor<V>& row) const {
    return (dot - row.max) * inverse_temperature - row.log_sum;
  }

  template <class V>
  HF_HD PairTerms<V, 1> weigh(const V (&dots)[1], const Anchor<V>& i, const Anchor<V>& j) const {
    const V log_ij = log_softmax(dots[0], i), log_ji = log_softmax(dots[0], j);
    const V softmaxes = if_equal(i.share, 0.0f, V{}, exp_of(log_ij)) + if_equal(j.share, 0.0f, V{}, exp_of(log_ji));
    const V positive = one_if_positive(dots[0], i.label, j.label);
    return {-0.5f * positive * (i.share * log_ij + j.share * log_ji),
            {one_if_pair(dots[0]) * softmaxes - positive * (i.share + j.share)}};
  }

  // Of a row with itself.
  HF_HD PairTerms<float, 1> weigh_self(float squared_length, const Anchor<float>& i) const {
    const float w = labels == nullptr ? i.share : 0;
    return {-w * log_softmax(squared_length, i), {-2 * w}};
  }
  bool operator==(const Supcon&) const = default;
};

// DARE's discrepancy between two heads: the binary cross-entropy of their pairwise similarities. For i != j,
//
//   p = exp(-|u_i - u_j|^2)    q = exp(-|v_i - v_j|^2)    loss = -1 / N^2 sum p log(q + eps) + (1 - p) log(1 - q + eps)
//   A_ij = p (log(q + eps) - log(1 - q + eps))             dL/du_i = 4 / N^2 sum_j A_ij (u_i - u_j)
//   B_ij = q (p / (q + eps) - (1 - p) / (1 - q + eps))     dL/dv_i = 4 / N^2 sum_j B_ij (v_i - v_j)
//
// A squared distance under eps is clamped to it and passes no gradient. As q >= exp(-4), q + eps is q in fp32.
struct Discrepancy : PairLoss<2> {
  static constexpr bool kHasSoftmax = false;
  static constexpr float kEpsilon = 1e-12f;
  // 2 - 2 u.v is off by some 3e-7, so from this squared distance on it is good to 1e-5, and |B| is under 17.
  static constexpr float kClose = 1.0f / 16, kLargestWeight = 32;

  HF_HD float loss_scale() const { return 1.0f / rows / rows; }
  HF_HD float gradient_scale() const { return 4 * loss_scale(); }

  // 1 - exp(-x), given exp(-x). Near 0, where that difference would be rounding error, from the series.
  template <class V>
  HF_HD static V complement(V x, V exponential) {
    const V series = x * (1 - x * (0.5f - x * (1.0f / 6 - x * (1.0f / 24 - x * (1.0f / 120 - x * (1.0f / 720))))));
    return if_less(x, 0.25f, series, 1 - exponential);
  }

  // From the two squared distances. The weights are those of u_j - u_i: -A and -B.
  template <class V>
  HF_HD static PairTerms<V, 2> weigh_distances(V raw_d, V raw_f) {
    const V d = larger_of(raw_d, V{} + kEpsilon), f = larger_of(raw_f, V{} + kEpsilon);
    const V p = exp_of(-d), not_p = complement(d, p), not_q = complement(f, exp_of(-f));
    const V log_not_q = log_of(not_q + kEpsilon);
    return {p * f - not_p * log_not_q,
            {if_less(raw_d, kEpsilon, V{}, p * (f + log_not_q)),
             if_less(raw_f, kEpsilon, V{}, quotient(not_p - not_q - p * kEpsilon, not_q + kEpsilon))}};
  }

  // The pull along u_i itself is left out: the gradient of a row's normalisation removes it anyway.
  template <class V>
  HF_HD PairTerms<V, 2> weigh(const V (&dots)[2], const Anchor<V>& i, const Anchor<V>& j) const {
    const V nearest = (2 - 2 * larger_of(dots[0], dots[1])) * (i.is_unit * j.is_unit);
    const V is_pair = one_if_pair(dots[0]), is_close = if_less(nearest, kClose, is_pair, V{});
    const V is_far = is_pair - is_close;
    const PairTerms<V, 2> terms = weigh_distances<V>(2 - 2 * dots[0], 2 - 2 * dots[1]);
    return {is_far * terms.loss, {is_far * terms.weights[0], is_far * terms.weights[1]}, is_close};
  }

  HF_HD PairTerms<float, 2> weigh_self(float /*squared_length*/, const Anchor<float>& /*i*/) const { return {}; }
  bool operator==(const Discrepancy&) const = default;
};

}  // namespace holdfast::kernels

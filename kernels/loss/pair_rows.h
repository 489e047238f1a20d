// The work of a pair loss that is per row, and the part of the workspace that it keeps: the same in every form.
#pragma once

#include "kernels/base/workspace_allocator.h"
#include "kernels/loss/pairs.h"

namespace holdfast::kernels {

template <OverPairs Kernel>
class PairRows {
 public:
  static constexpr int kHeads = Kernel::kHeads;

  // Room for `padded_rows` rows, and `copies` pulls of `stride` floats for each.
  PairRows(WorkspaceAllocator& allocator, const Kernel& kernel, int padded_rows, int64_t stride, int copies = 1)
      : kernel_(kernel), padded_rows_(padded_rows), stride_(stride) {
    for (float** field : {&anchors_.is_unit, &anchors_.label, &anchors_.max, &anchors_.log_sum, &anchors_.share}) {
      *field = allocator.floats(padded_rows);
    }
    for (int head = 0; head < kHeads; ++head) {
      norms_[head] = allocator.floats(padded_rows);
      pulls_[head] = allocator.floats(stride * padded_rows * copies);
    }
  }

  HF_HD const Kernel& kernel() const { return kernel_; }
  HF_HD int padded_rows() const { return padded_rows_; }
  HF_HD int64_t stride() const { return stride_; }
  HF_HD float* pull(int head, int i, int copy = 0) const { return pulls_[head] + (copy * padded_rows_ + i) * stride_; }

  // load(address) makes a value: of row i, or of the rows from i on.
  template <class Load>
  HF_HD auto anchor(int i, const Load& load) const {
    return Anchor<decltype(load(anchors_.max))>{load(anchors_.is_unit + i), load(anchors_.label + i),
                                                load(anchors_.max + i), load(anchors_.log_sum + i),
                                                load(anchors_.share + i)};
  }
  HF_HD Anchor<float> anchor(int i) const {
    return anchor(i, [](const float* value) { return *value; });
  }

  // First, for every row, padding included. Calls take(head, z_i, its norm) for the rows that exist.
  template <class ThreadGroup, class Take>
  HF_HD void start(const ThreadGroup& group, int i, const Take& take) const {
    Anchor<float> row{1};
    for (int head = 0; head < kHeads && i < kernel_.rows; ++head) {
      const Row z = kernel_.row(kernel_.z[head], i);
      const float norm = larger_of(sqrtf(group.sum([](auto value) { return value * value; }, z)), kSmallestNorm);
      if (norm == kSmallestNorm) row.is_unit = 0;
      if (group.leads()) norms_[head][i] = norm;
      take(head, z, norm);
    }
    if constexpr (Kernel::kHasSoftmax) {
      if (kernel_.labels != nullptr && i < kernel_.rows) row.label = reinterpret<float>(kernel_.labels[i]);
    }
    if (!group.leads()) return;
    anchors_.is_unit[i] = row.is_unit;
    anchors_.label[i] = row.label;
    anchors_.max[i] = anchors_.log_sum[i] = anchors_.share[i] = 0;
  }

  // The same, writing u_i to unit(head).
  template <class ThreadGroup, class Unit>
  HF_HD void normalize(const ThreadGroup& group, int i, const Unit& unit) const {
    start(group, i, [&](int head, Row z, float norm) {
      group.write_and_sum(
          OutputRow{unit(head)}, [&](auto value) { return written(value / norm); }, z);
    });
  }

  // Once row i has met all the others.
  HF_HD void resolve_defaults(int i, const Neighbours<float>& all) const {
    const float positives = all.positives + (kernel_.labels == nullptr ? 1 : 0);
    anchors_.max[i] = all.max;
    anchors_.log_sum[i] = logf(all.sum);
    anchors_.share[i] = positives == 0 ? 0 : 1 / positives;
  }

  // A pair that weigh() found close, from the differences of its rows. Adds to that copy of i's pulls, and of j's if
  // the pair will not come again as (j, i). Returns its term of the loss.
  template <class ThreadGroup>
  HF_HD float close_pair(const ThreadGroup& group, int i, int j, int copy, bool pull_both) const {
    float distances[kHeads];
    for (int head = 0; head < kHeads; ++head) {
      const Difference difference{norms_[head][i], norms_[head][j]};
      distances[head] = group.sum([&](auto a, auto b) { return difference(a, b) * difference(a, b); },
                                  kernel_.row(kernel_.z[head], i), kernel_.row(kernel_.z[head], j));
    }
    const auto terms = kernel_.weigh_distances(distances[0], distances[1]);
    for (int side = 0; side < (pull_both ? 2 : 1) * kHeads; ++side) {
      const int head = side % kHeads, own = side < kHeads ? i : j, other = i + j - own;
      const Difference difference{norms_[head][own], norms_[head][other]};
      const float weight = head == 0 ? terms.weights[0] : terms.weights[1];
      const auto add = [&](auto sum, auto a, auto b) { return written(sum + weight * difference(a, b)); };
      float* sum = pull(head, own, copy);
      group.write_and_sum(OutputRow{sum}, add, Row{sum}, kernel_.row(kernel_.z[head], own),
                          kernel_.row(kernel_.z[head], other));
    }
    return terms.loss;
  }

  // Last. With g = dL/du: dz = (g - u (u . g)) / |z|, or g / 1e-12 where the norm was clamped. Returns the term of the
  // row's pair with itself.
  template <class ThreadGroup>
  HF_HD float finish(const ThreadGroup& group, int i) const {
    float own_term = 0;
    HF_UNROLL for (int head = 0; head < kHeads; ++head) {
      const Row z = kernel_.row(kernel_.z[head], i), sum{pull(head, i)};
      const float inverse_norm = 1 / norms_[head][i], scale = kernel_.gradient_scale() * inverse_norm;
      const bool clamped = norms_[head][i] == kSmallestNorm;
      // u . pull; or, where that is not needed, u . u, which is then not 1.
      const float dot = group.sum(
          [&](auto value, auto g) { return value * inverse_norm * (clamped ? value * inverse_norm : g); }, z, sum);
      const auto self = kernel_.weigh_self(clamped ? dot : 1, anchor(i));
      const float along = (clamped ? self.weights[head] : -dot) * inverse_norm;
      const auto element = [&](auto value, auto g) { return written((g + value * along) * scale); };
      group.write_and_sum(kernel_.row(kernel_.dz[head], i), element, z, sum);
      own_term = self.loss;
    }
    return own_term;
  }

 private:
  static constexpr float kSmallestNorm = 1e-12f;

  // u_other - u_own. It divides, so that equal rows give exactly 0: a product would be fused into the subtraction.
  struct Difference {
    float own_norm, other_norm;

    template <class V>
    HF_HD V operator()(V own, V other) const {
      return other / other_norm - own / own_norm;
    }
  };

  Kernel kernel_;
  int padded_rows_;
  int64_t stride_;
  Anchor<float*> anchors_;
  float *norms_[kHeads], *pulls_[kHeads];
};

}  // namespace holdfast::kernels

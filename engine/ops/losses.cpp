#include "engine/ops/losses.h"

#include "engine/core/emit.h"
#include "engine/ops/math.h"
#include "kernels/base/error.h"
#include "kernels/loss/limits.h"
#include "kernels/loss/pairs.h"
#include "kernels/loss/rows.h"

namespace holdfast {
namespace {

// Where a kernel writes dloss/dz. The backward pass then only scales it.
Tensor gradient_of(const Tensor& loss, const Tensor& z) {
  const Tensor dz = z.step().temporary_like(z);
  loss.step().on_backward(loss, {z}, [=](Tape& tape) {
    const std::optional<float> weight = tape.constant(loss);
    weight ? tape.add(z, dz, *weight) : tape.add(z, cast(dz, DType::f32) * tape.total(loss));
  });
  return dz;
}

kernels::LogitsShape logits_shape(const char* op, const Tensor& z, int64_t most_rows) {
  z.require_rank(op, 2);
  if (z.dtype() != DType::bf16) z.require_dtype(op, DType::f32);
  return kernels::checked_logits(op, z.dtype(), z.rows(), most_rows, z.shape()[1]);
}

kernels::LogitsShape pairs_shape(const char* op, const Tensor& z, PairForm form) {
  if (form == PairForm::small && z.rows() > kernels::kMaxSmallPairRows) {
    fail(ErrorKind::usage, "the small form of {} takes at most {} rows, not {}", op, kernels::kMaxSmallPairRows,
         z.rows());
  }
  return logits_shape(op, z, kernels::kMaxPairRows);
}

void require_like(const char* op, const Tensor& other, const Tensor& z) {
  other.require_shape(op, z.shape());
  other.require_dtype(op, z.dtype());
}

template <class Kernel, class... Constants>
Tensor row_loss(const char* op, const Tensor& z, const Tensor& target, Constants... constants) {
  const kernels::LogitsShape shape = logits_shape(op, z, kernels::kMaxRowLossRows);
  Step& step = z.step();
  if constexpr (std::is_same_v<Kernel, kernels::CrossEntropy>) {
    target.require_shape(op, {z.rows()});
  } else {
    require_like(op, target, z);
  }
  if (z.rows() == 0) return full(step, {}, 0);
  const Tensor loss = step.temporary({}), dz = gradient_of(loss, z);
  emit(step, Kernel{{shape, z.in(), loss.out(), dz.out()}, target.in(), constants...});
  return loss;
}

}  // namespace

Tensor cross_entropy(const Tensor& z, const Tensor& labels) {
  return row_loss<kernels::CrossEntropy>("cross_entropy", z, labels);
}

Tensor logit_kl(const Tensor& z, const Tensor& target, double temperature) {
  return row_loss<kernels::LogitKl>("logit_kl", z, target, kernels::checked_temperature("logit_kl", temperature));
}

Tensor logit_mse(const Tensor& z, const Tensor& target) { return row_loss<kernels::LogitMse>("logit_mse", z, target); }

Tensor logit_row_norm(const Tensor& z, const Tensor& target) {
  return row_loss<kernels::LogitRowNorm>("logit_row_norm", z, target);
}

Tensor supcon(const Tensor& z, const Tensor& labels, double temperature, double scale, PairForm form) {
  const kernels::LogitsShape shape = pairs_shape("supcon", z, form);
  const float inverse_temperature = 1 / kernels::checked_temperature("supcon", temperature);
  if (labels.exists()) labels.require_shape("supcon", {z.rows()});
  Step& step = z.step();
  if (z.rows() < 2) return full(step, {}, 0);
  const Tensor loss = step.temporary({}), dz = gradient_of(loss, z);
  emit(step, kernels::Supcon{{shape, {z.in()}, {dz.out()}, loss.out(), form},
                             labels.in(),
                             inverse_temperature,
                             static_cast<float>(scale)});
  return loss;
}

Tensor discrepancy(const Tensor& z1, const Tensor& z2, PairForm form) {
  const kernels::LogitsShape shape = pairs_shape("discrepancy", z1, form);
  require_like("discrepancy", z2, z1);
  Step& step = z1.step();
  if (z1.rows() < 2) return full(step, {}, 0);
  const Tensor loss = step.temporary({}), dz1 = gradient_of(loss, z1), dz2 = gradient_of(loss, z2);
  emit(step, kernels::Discrepancy{{shape, {z1.in(), z2.in()}, {dz1.out(), dz2.out()}, loss.out(), form}});
  return loss;
}

}  // namespace holdfast

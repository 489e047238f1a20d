#include "engine/ops/losses.h"

#include "engine/emit.h"
#include "engine/ops/plain.h"
#include "kernels/pair_losses.h"
#include "kernels/row_losses.h"

namespace holdfast {
namespace {

// The kernel has already written dz = dloss/dz, so the backward pass only scales it.
void chain(const Tensor& loss, const Tensor& z, const Tensor& dz) {
  loss.step().on_backward(loss, {z}, [=](Gradients& grads) {
    const std::optional<float> weight = grads.constant(loss);
    weight ? grads.add(z, dz, *weight) : grads.add(z, dz * grads.total(loss));
  });
}

// kernel_for(rows, columns, loss, dz) fills in the kernel of a loss with one differentiable input.
template <class KernelFor>
Tensor fused_loss(const char* op, const Tensor& z, int fewest_rows, const KernelFor& kernel_for) {
  z.require_rank(op, 2);
  Step& step = z.step();
  if (z.rows() < fewest_rows) return full(step, {}, 0);
  const Tensor loss = step.temporary({}), dz = step.temporary(z.shape());
  emit(step, kernel_for(static_cast<int>(z.rows()), static_cast<int>(z.shape()[1]), loss, dz));
  chain(loss, z, dz);
  return loss;
}

template <class Kernel, class... Constants>
Tensor row_loss(const char* op, const Tensor& z, const Tensor& target, const Shape& target_shape,
                Constants... constants) {
  target.require_shape(op, target_shape);
  return fused_loss(op, z, 1, [&](int rows, int columns, const Tensor& loss, const Tensor& dz) {
    return Kernel{{rows, columns, z.in(), loss.out(), dz.out()}, target.in(), constants...};
  });
}

}  // namespace

Tensor cross_entropy(const Tensor& z, const Tensor& labels) {
  return row_loss<kernels::CrossEntropy>("cross_entropy", z, labels, {z.rows()});
}

Tensor logit_kl(const Tensor& z, const Tensor& target, double temperature) {
  return row_loss<kernels::LogitKl>("logit_kl", z, target, z.shape(), static_cast<float>(temperature));
}

Tensor logit_mse(const Tensor& z, const Tensor& target) {
  return row_loss<kernels::LogitMse>("logit_mse", z, target, z.shape());
}

Tensor logit_row_norm(const Tensor& z, const Tensor& target) {
  return row_loss<kernels::LogitRowNorm>("logit_row_norm", z, target, z.shape());
}

Tensor supcon(const Tensor& z, const Tensor& labels, double temperature, double scale) {
  if (labels.exists()) labels.require_shape("supcon", {z.rows()});
  return fused_loss("supcon", z, 2, [&](int rows, int columns, const Tensor& loss, const Tensor& dz) {
    return kernels::Supcon{
        rows,       columns, static_cast<float>(temperature), static_cast<float>(scale), z.in(), labels.in(),
        loss.out(), dz.out()};
  });
}

Tensor discrepancy(const Tensor& z1, const Tensor& z2) {
  z2.require_shape("discrepancy", z1.shape());
  return fused_loss("discrepancy", z1, 2, [&](int rows, int columns, const Tensor& loss, const Tensor& dz1) {
    const Tensor dz2 = z2.step().temporary(z2.shape());
    chain(loss, z2, dz2);
    return kernels::Discrepancy{rows, columns, z1.in(), z2.in(), loss.out(), dz1.out(), dz2.out()};
  });
}

}  // namespace holdfast

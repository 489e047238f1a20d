#include "methods/core/target.h"

#include "engine/ops/math.h"

namespace holdfast {

Tensor Target::own_columns(const Tensor& z) const { return is_own_.exists() ? z * is_own_ + 1e9 * (is_own_ + -1) : z; }

Tensor logit_mse(const Tensor& z, const Target& target) {
  const Tensor over_all = logit_mse(target.own_columns(z), target.own_columns());
  return target.is_own_.exists() ? z.step().scalar(1 / target.own_share_) * over_all : over_all;
}

Tensor logit_kl(const Tensor& z, const Target& target, double temperature) {
  return logit_kl(target.own_columns(z), target.own_columns(), temperature);
}

Tensor logit_row_norm(const Tensor& z, const Target& target) {
  return logit_row_norm(target.own_columns(z), target.own_columns());
}

}  // namespace holdfast

// The fused losses on logits z[rows, columns]. Each is one launch that also yields its gradient; kernels/row_losses.h
// and kernels/pair_losses.h have the formulas. Targets are constants. With too few rows a loss is 0.
#pragma once

#include "engine/step.h"

namespace holdfast {

Tensor cross_entropy(const Tensor& z, const Tensor& labels);

Tensor logit_kl(const Tensor& z, const Tensor& target, double temperature);
Tensor logit_mse(const Tensor& z, const Tensor& target);
Tensor logit_row_norm(const Tensor& z, const Tensor& target);

// Rows of one label attract each other. With absent labels every pair does, as in DARE's released code.
Tensor supcon(const Tensor& z, const Tensor& labels, double temperature, double scale = 1);
// How differently two heads place the rows relative to each other. Both get a gradient.
Tensor discrepancy(const Tensor& z1, const Tensor& z2);

}  // namespace holdfast

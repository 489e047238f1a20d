// The fused losses on logits z[rows, columns], in fp32 or bf16. Each is one kernel that also yields its gradient;
// kernels/loss/rows.h and pairs.h have the formulas. Targets are constants. With too few rows a loss is 0.
#pragma once

#include "engine/core/step.h"
#include "kernels/loss/form.h"

namespace holdfast {

Tensor cross_entropy(const Tensor& z, const Tensor& labels);

Tensor logit_kl(const Tensor& z, const Tensor& target, double temperature);
Tensor logit_mse(const Tensor& z, const Tensor& target);
Tensor logit_row_norm(const Tensor& z, const Tensor& target);

// The losses over pairs take up to 65,536 rows. A form other than `automatic` is for tests and benchmarks.
using kernels::PairForm;

// Rows of one label attract each other. With absent labels every pair does, as in DARE's released code.
Tensor supcon(const Tensor& z, const Tensor& labels, double temperature, double scale = 1,
              PairForm form = PairForm::automatic);
// How differently two heads place the rows relative to each other. Both get a gradient.
Tensor discrepancy(const Tensor& z1, const Tensor& z2, PairForm form = PairForm::automatic);

}  // namespace holdfast

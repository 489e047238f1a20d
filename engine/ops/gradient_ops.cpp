#include "engine/ops/gradient_ops.h"

#include "engine/core/emit.h"
#include "engine/ops/math.h"
#include "kernels/optim/importance.h"

namespace holdfast {

Tensor dot(const Tensor& a, const Tensor& b) {
  b.require_shape("dot", a.shape());
  const Tensor parts = a.step().temporary({kernels::Chunked::chunks(a.size())});
  emit(a.step(), kernels::Dot{{a.size(), parts.out()}, a.in(), b.in()});
  return sum(parts);
}

void add_product(const Tensor& sum, const Tensor& scale, const Tensor& a, const Tensor& b) {
  a.require_shape("add_product", sum.shape());
  if (b.exists()) b.require_shape("add_product", sum.shape());
  emit(sum.step(), kernels::AddProduct{sum.size(), scale.reshape({}).in(), a.in(), b.in(), sum.out()});
}

Penalized penalize(const Tensor& gradient, const Tensor& parameters, const Tensor& anchor, const Tensor& importance,
                   double weight, float limit) {
  for (const Tensor& other : {parameters, anchor, importance}) other.require_shape("penalize", gradient.shape());
  Step& step = gradient.step();
  const Tensor parts = step.temporary({kernels::Chunked::chunks(gradient.size())}),
               total = step.temporary(gradient.shape());
  emit(step, kernels::AnchorPenalty{{gradient.size(), parts.out()},
                                    static_cast<float>(weight),
                                    limit,
                                    parameters.in(),
                                    anchor.in(),
                                    importance.in(),
                                    gradient.in(),
                                    total.out()});
  return {sum(parts), total};
}

}  // namespace holdfast

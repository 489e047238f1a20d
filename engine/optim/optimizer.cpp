#include "engine/optim/optimizer.h"

#include "engine/core/emit.h"
#include "kernels/optim/update.h"

namespace holdfast {
namespace {

// Gradients arrive back to front, and the first half of a ResNet's layers holds only a sixteenth of its weights. With
// those updated apart, the rest need not wait for the second half of the backward pass.
constexpr int64_t kFrontDivisor = 16;

}  // namespace

Sgd::Sgd(Device& device, int64_t size, double momentum) : momentum_(static_cast<float>(momentum)) {
  if (momentum != 0)
    velocity_ = Buffer(device, {size}, DType::f32, {"the optimiser", "lower --width, or use --momentum 0"});
}

void Sgd::update(const Gradient& gradient, double rate) const {
  Step& step = gradient.parameters.step();
  const Tensor fed_rate = step.scalar(rate), velocity = step.tensor(velocity_);
  const auto update_piece = [&](int64_t at, const Tensor& values) {
    const Tensor parameters = gradient.parameters.part(at, values.shape());
    emit(step, kernels::SgdUpdate{.count = values.size(),
                                  .momentum = momentum_,
                                  .gradient_dtype = values.dtype(),
                                  .rate = fed_rate.in(),
                                  .gradient = values.in(),
                                  .velocity = velocity.slice(parameters.elements()).out(),
                                  .parameters = parameters.out()});
  };
  for (const auto& [at, values] : gradient.pieces()) {
    const bool splits = step.uses_side_streams() && gradient.parameters.elements().begin + at == 0;
    const int64_t front = splits ? values.size() / kFrontDivisor / kernels::kPack * kernels::kPack : 0;
    update_piece(at + front, values.part({front, values.size()}));
    if (front > 0) update_piece(at, values.part({0, front}));
  }
}

void Sgd::reset_velocity() {
  if (velocity_.exists()) velocity_.clear();
}

void ema_update(const Tensor& average, const Tensor& values, double decay) {
  values.require_shape("blend", average.shape());
  Step& step = average.step();
  emit(step, kernels::MovingAverage{average.size(), step.scalar(1 - decay).in(), values.in(), average.out()});
}

}  // namespace holdfast

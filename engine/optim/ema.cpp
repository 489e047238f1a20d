#include "engine/optim/ema.h"

#include "engine/core/emit.h"
#include "kernels/optim/update.h"

namespace holdfast {

void ema_update(const Tensor& average, const Tensor& values, double decay) {
  values.require_shape("ema_update", average.shape());
  Step& step = average.step();
  emit(step, kernels::MovingAverage{average.size(), step.scalar(1 - decay).in(), values.in(), average.out()});
}

}  // namespace holdfast

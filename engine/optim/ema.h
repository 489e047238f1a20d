#pragma once

#include "engine/core/step.h"

namespace holdfast {

// average = decay average + (1 - decay) values.
void ema_update(const Tensor& average, const Tensor& values, double decay);

}  // namespace holdfast

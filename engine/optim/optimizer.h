// What changes flat parameters: SGD, and exponential moving averages.
#pragma once

#include "engine/core/step.h"

namespace holdfast {

// v = momentum v + g;  p -= rate v.  No weight decay, dampening or Nesterov.
class Sgd {
 public:
  // For one flat buffer of `size` parameters.
  Sgd(Device& device, int64_t size, double momentum);

  // Parameters outside the gradient's pieces keep both their value and their velocity.
  void update(const Gradient& gradient, double rate) const;
  // After an update by the whole gradient `g`: what the parameters lost, over the rate.
  Tensor last_direction(const Tensor& g) const { return velocity_.exists() ? g.step().tensor(velocity_) : g; }
  void reset_velocity();
  Buffer& velocity() { return velocity_; }

 private:
  float momentum_;
  Buffer velocity_;  // none without momentum
};

// average = decay average + (1 - decay) values.
void ema_update(const Tensor& average, const Tensor& values, double decay);

}  // namespace holdfast

// A network's layers as their definitions read, in float64, on NHWC maps. They share no code with the kernels.
#pragma once

#include "engine/checks/values.h"
#include "kernels/conv/convolution.h"

namespace holdfast::reference {

// The pass's result from its two operands, in the order x, w, y.
Values convolution(const kernels::ConvolutionTask& task, const Values& first, const Values& second);

struct BatchNorm {
  const Values &x, &weight, &bias, &running;
  // How many pixels each group has, if each is normalised with its own statistics; else empty.
  std::vector<int64_t> groups;

  struct Forward {
    Values y, running;
  };
  struct Backward {
    Values dx, dweight, dbias;
  };
  Forward forward() const;
  Backward backward(const Values& dy) const;  // with batch statistics
};

// Where in x each output's first maximum lies: 3x3, stride 2, padding 1.
std::vector<int64_t> max_pool_winners(const Shape& shape, const Values& x);
Values max_pool(const Shape& shape, const Values& x);
Values mean_pool(const Shape& shape, const Values& x);

}  // namespace holdfast::reference

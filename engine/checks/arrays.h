// Runs ops on values from the host, and brings their results back.
#pragma once

#include "engine/checks/values.h"
#include "engine/core/runtime.h"
#include "kernels/base/random.h"

namespace holdfast::checks {

using reference::relative_error;
using reference::Values;

// With 8 significant bits, rounding moves a value by at most this share of itself.
constexpr double kBf16Rounding = 0x1p-8;

// This thread's source of random arrays. Whoever wants the same ones every time assigns to it first.
Random& numbers();

// A tensor's values on the host, exactly representable in its dtype.
struct Array {
  Shape shape;
  Values values;
  DType dtype = DType::f32;
  bool constant = false;  // no gradient is checked for it

  // Uniform, and different at each call.
  static Array random(const Shape& shape, DType dtype = DType::f32, double low = -1, double high = 1);
  static Array random_indices(int64_t count, int64_t bound);
  Array as_constant() const { return {shape, values, dtype, true}; }

  double operator[](int64_t i) const { return values[i]; }
  Buffer upload(Device& device) const { return reference::upload(device, shape, dtype, values); }
};

using Arrays = std::vector<Array>;
using Tensors = std::vector<Tensor>;
using Op = std::function<Tensor(const Tensors&)>;

// Runs one step, whose results are what `describe` returns for the uploaded inputs.
std::vector<Values> evaluate(Executor& executor, const Arrays& inputs,
                             const std::function<Tensors(const Tensors&)>& describe);

// The op's result, then for each input the gradient of weights . result, which is empty for a constant.
std::vector<Values> differentiate(Executor& executor, const Arrays& inputs, const Op& op, const Array& weights);

// Two copies of x, one after the other. So x gets two gradients in its own dtype, as a block's input does.
Tensor used_twice(const Tensor& x);
Values used_twice(Values x);

}  // namespace holdfast::checks

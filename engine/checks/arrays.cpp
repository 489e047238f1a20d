#include "engine/checks/arrays.h"

#include "engine/ops/math.h"

namespace holdfast::checks {

Random& numbers() {
  thread_local Random stream(0, "checks");
  return stream;
}

Array Array::random(const Shape& shape, DType dtype, double low, double high) {
  Array array{shape, Values(shape.size()), dtype};
  for (double& value : array.values) {
    const float drawn = numbers().uniform(static_cast<float>(low), static_cast<float>(high));
    value = dtype == DType::bf16 ? static_cast<float>(Bf16(drawn)) : drawn;
  }
  return array;
}

Array Array::random_indices(int64_t count, int64_t bound) {
  Array array{{count}, Values(count), DType::i32, true};
  for (double& value : array.values) value = static_cast<double>(numbers().below(bound));
  return array;
}

std::vector<Values> evaluate(Executor& executor, const Arrays& inputs,
                             const std::function<Tensors(const Tensors&)>& describe) {
  std::vector<Buffer> buffers;
  Tensors tensors;
  Step& step = executor.begin();
  for (const Array& input : inputs)
    tensors.push_back(step.tensor(buffers.emplace_back(input.upload(executor.device()))));
  const Tensors results = describe(tensors);
  for (const Tensor& result : results) {
    if (result.exists()) assign(step.output(result.shape()), result);
  }
  executor.submit();

  std::span<const float> rest = executor.collect();
  std::vector<Values> values;
  for (const Tensor& result : results) {
    const int64_t count = result.exists() ? result.size() : 0;
    values.emplace_back(rest.begin(), rest.begin() + count);
    rest = rest.subspan(count);
  }
  return values;
}

std::vector<Values> differentiate(Executor& executor, const Arrays& inputs, const Op& op, const Array& weights) {
  Arrays uploaded = inputs;
  uploaded.push_back(weights);
  return evaluate(executor, uploaded, [&](const Tensors& tensors) {
    Tensors results{op(tensors)};
    const Tensor flat = cast(results[0], DType::f32).reshape({results[0].size()});
    Tape& tape = flat.step().tape();
    tape.backward(sum(flat * cast(tensors.back(), DType::f32)), std::span(tensors).first(inputs.size()));
    for (size_t i = 0; i < inputs.size(); ++i)
      results.push_back(inputs[i].constant ? Tensor() : tape.of(tensors[i]).dense());
    return results;
  });
}

Tensor used_twice(const Tensor& x) {
  const auto copy = [&] {
    const Tensor y = x.step().temporary_like(x);
    assign(y, x);
    x.step().on_backward(y, {x}, [=](Tape& tape) { tape.add(x, tape.total(y)); });
    return y;
  };
  return concat({copy(), copy()});
}

Values used_twice(Values x) {
  const Values first = x;
  x.insert(x.end(), first.begin(), first.end());
  return x;
}

}  // namespace holdfast::checks

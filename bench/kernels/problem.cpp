#include "bench/kernels/problem.h"

#include "kernels/base/error.h"

namespace holdfast::bench {
namespace {

// The float64 copy, the reference's own and the device's come to some 32 bytes for each element.
Input allocate(const Shape& shape, DType dtype) {
  double bytes = 32;
  for (const int64_t extent : shape.extents()) bytes *= static_cast<double>(extent);
  if (bytes > static_cast<double>(available_host_memory())) {
    fail(ErrorKind::memory, "an input of shape {} takes {} to check", shape.to_string(), format_bytes(bytes));
  }
  return {shape, dtype, Values(shape.size())};
}

}  // namespace

double Point::number(std::string_view axis) const {
  for (const Coordinate& coordinate : coordinates) {
    if (coordinate.axis == axis) return coordinate.value;
  }
  fail(ErrorKind::internal, "a benchmark reads the axis {}, which it does not declare", axis);
}

Input Point::uniform(const Shape& shape, DType type, float low, float high) {
  Input input = allocate(shape, type);
  for (double& value : input.values) {
    const float drawn = random_.uniform(low, high);
    value = type == DType::bf16 ? static_cast<float>(Bf16(drawn)) : drawn;
  }
  return input;
}

Input Point::whole_numbers(const Shape& shape, DType type, int64_t bound) {
  Input input = allocate(shape, type);
  for (double& value : input.values) value = static_cast<double>(random_.below(bound));
  return input;
}

Tensors gradients_of(const Tensor& loss, const Tensors& wanted) {
  Tape& tape = loss.step().tape();
  tape.backward(loss, wanted);
  Tensors results;
  for (const Tensor& x : wanted) results.push_back(tape.total(x));
  return results;
}

Tensors pull_back(const Tensor& y, const Tensor& dy, const Tensors& wanted) {
  const Tensor unread_loss = y.step().temporary({});
  y.step().on_backward(unread_loss, {y}, [=](Tape& tape) { tape.add(y, dy); });
  return gradients_of(unread_loss, wanted);
}

}  // namespace holdfast::bench

// What a kernel tells the benchmark: its axes and implementations, and for each point on those axes a Problem.
#pragma once

#include "engine/checks/values.h"
#include "engine/core/step.h"
#include "kernels/base/random.h"

namespace holdfast::bench {

using reference::Values;
using Tensors = std::vector<Tensor>;

struct Input {
  Shape shape;
  DType dtype;
  Values values;  // exactly representable in the dtype
};
using Inputs = std::vector<Input>;

struct Output {
  Shape shape;
  DType dtype;
  int in_place = -1;  // the input that it overwrites, if any
};

struct Expected {
  Values values;
  std::vector<int64_t> rows;  // those that `values` holds, if not all
};

struct Problem {
  Inputs inputs;
  std::vector<Output> outputs;
  double flops = 0;      // of its matrix products, by the cheapest direct method
  double tolerance = 0;  // if not the dtype's own
  // Appends that implementation's ops, and gives the outputs that are not in place.
  std::function<Tensors(const Tensors& inputs, std::string_view implementation)> describe;
  std::function<std::vector<Expected>(const Inputs& inputs)> reference;
};

struct Coordinate {
  std::string axis;
  double value;
};

// A value on each of a kernel's axes, and the source of its inputs.
class Point {
 public:
  Point(const DeviceInfo& on, DType type, std::vector<Coordinate> place)
      : device(on), dtype(type), coordinates(std::move(place)) {}

  double number(std::string_view axis) const;
  int operator[](std::string_view axis) const { return static_cast<int>(number(axis)); }

  Input uniform(const Shape& shape, DType type, float low = -1, float high = 1);
  Input whole_numbers(const Shape& shape, DType type, int64_t bound);

  const DeviceInfo& device;
  const DType dtype;
  const std::vector<Coordinate> coordinates;

 private:
  Random random_{0, "bench"};
};

struct Axis {
  std::string name;
  std::vector<double> defaults;
};

struct Benchmark {
  std::string name;
  std::vector<Axis> axes;
  std::function<Problem(Point&)> make;
  std::vector<std::string> implementations = {"auto"};
  bool has_bf16 = true;
};

std::vector<Benchmark> loss_benchmarks();
std::vector<Benchmark> layer_benchmarks();
std::vector<Benchmark> elementwise_benchmarks();

// The gradients of `wanted` when y's is dy. Forward ops that they do not need are dropped as dead.
Tensors pull_back(const Tensor& y, const Tensor& dy, const Tensors& wanted);
Tensors gradients_of(const Tensor& loss, const Tensors& wanted);

}  // namespace holdfast::bench

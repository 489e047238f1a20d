// A new op round the kernel of huber.h, used to find the centre of some numbers among which is an outlier.
//
//   huber_loss [DEVICE]
#include "engine/core/emit.h"
#include "engine/core/runtime.h"
#include "engine/ops/math.h"
#include "engine/optim/optimizer.h"
#include "huber.h"
#include "kernels/base/format.h"

using namespace holdfast;

Tensor huber(const Tensor& x, const Tensor& target) {
  target.require_shape("huber", x.shape());
  Step& step = x.step();
  const Tensor y = step.temporary(x.shape()), slope = step.temporary(x.shape());
  emit(step, Huber{.count = x.size(), .x = x.in(), .target = target.in(), .y = y.out(), .slope = slope.out()});
  step.on_backward(y, {x}, [=](Tape& tape) { tape.add(x, tape.total(y) * slope); });
  return y;
}

int main(int argc, char** argv) try {
  Runtime runtime({.device = argc > 1 ? argv[1] : "auto"});
  const Buffer centre(runtime.device(), {1}, DType::f32, {});
  const auto sgd = make_optimizer(runtime.device(), {}, 1);
  constexpr float kNumbers[] = {2, 2, 2, 2, 1000};

  for (int i = 0; i < 100; ++i) {
    Step& step = runtime.executor().begin();
    const Tensor numbers = step.input<float>(5, [&](int64_t j) { return kNumbers[j]; }), guess = step.tensor(centre);
    sgd->update(gradient(mean(huber(full(step, {5}, 0) + guess, numbers)), guess), /*rate=*/0.5);
    runtime.executor().submit();
  }
  fmt::print("centre {:.3f}\n", centre.download<float>()[0]);  // 4 (centre - 2) = 1
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

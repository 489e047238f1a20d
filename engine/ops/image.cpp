#include "engine/ops/image.h"

#include "engine/core/emit.h"
#include "kernels/base/error.h"
#include "kernels/conv/convolution.h"
#include "kernels/pool/pooling.h"

namespace holdfast {
namespace {

int extent(const Tensor& x, int axis) { return static_cast<int>(x.shape()[axis]); }

void require_channels(const char* op, const Step& step, int64_t channels) {
  if (channels % step.device().channel_multiple != 0) {
    fail(ErrorKind::internal, "{} needs a multiple of {} channels on this device, not {}", op,
         step.device().channel_multiple, channels);
  }
}

void require_map(const char* op, const Tensor& x) {
  x.require_rank(op, 4);
  if (x.dtype() != DType::bf16) x.require_dtype(op, DType::f32);
  require_channels(op, x.step(), x.shape()[3]);
}

kernels::BatchNormShape batch_norm_shape(Statistics statistics, const kernels::Groups& groups, const Normalized& main,
                                         const Normalized& skip) {
  using kernels::Skip;
  require_map("batch_norm", main.x);
  kernels::BatchNormShape shape{.groups = groups,
                                .pixels = extent(main.x, 1) * extent(main.x, 2),
                                .channels = extent(main.x, 3),
                                .dtype = main.x.dtype(),
                                .skip = skip.weight.exists() ? Skip::projection
                                        : skip.x.exists()    ? Skip::identity
                                                             : Skip::none,
                                .batch_statistics = statistics == Statistics::batch,
                                .single_kernel = main.x.step().settings().single_kernel_norm};
  main.x.require_shape("batch_norm over these groups", main.x.shape().with_rows(groups.rows(groups.count()).end));
  if (!shape.batch_statistics) shape.groups = {{{extent(main.x, 0), 1}}};
  for (const kernels::Groups::Run& run : shape.groups.runs) {
    if (shape.batch_statistics && run.repeats > 0 && run.rows * shape.pixels < 2) {
      fail(ErrorKind::internal, "batch_norm needs two values per channel in every group");
    }
  }
  for (const Normalized& input : {main, skip}) {
    if (!input.x.exists()) continue;
    input.x.require_shape("batch_norm's skip", main.x.shape());
    input.x.require_dtype("batch_norm's skip", main.x.dtype());
    if (!input.weight.exists()) continue;
    input.weight.require_shape("batch_norm's weight", {shape.channels});
    input.bias.require_shape("batch_norm's bias", {shape.channels});
    input.running.require_shape("batch_norm's running statistics", {2, shape.channels});
  }
  return shape;
}

}  // namespace

DType filter_dtype(const DeviceInfo& device, DType map_dtype) { return device.is_gpu ? map_dtype : DType::f32; }

Tensor convolution(const Tensor& x, const Tensor& filters, int stride) {
  using Pass = kernels::ConvolutionPass;
  Step& step = x.step();
  x.require_rank("convolution", 4);
  if (x.shape()[3] != step.device().image_channels) require_map("convolution", x);
  require_channels("convolution", step, filters.rows());
  const int kernel = extent(filters, 1) | 1;
  filters.require_shape("convolution", {filters.rows(), kernel, kernel, x.shape()[3]});
  filters.require_dtype("convolution", filter_dtype(step.device(), x.dtype()));

  const kernels::ConvolutionShape shape{extent(x, 0),       extent(x, 1), extent(x, 2), extent(x, 3),
                                        extent(filters, 0), kernel,       stride,       x.dtype()};
  const Tensor y = step.temporary({shape.batch, shape.out_height(), shape.out_width(), shape.out_channels}, x.dtype());
  // Of x, w and y, the one that the pass computes is absent, unless the pass adds to it.
  const auto run = [=](Pass pass, const Tensor& map, const Tensor& w, const Tensor& dy, const Tensor& result) {
    emit(y.step(), kernels::Convolution{{shape, pass}, map.in(), w.in(), dy.in(), result.out()});
  };
  run(Pass::forward, x, filters, {}, y);
  step.on_backward(y, {x, filters}, [=](Tape& tape) {
    const Tensor dy = tape.total(y);
    // Filters first: that is the last use of x, whose memory dx can then take.
    if (tape.wants(filters)) run(Pass::weight_gradient, x, {}, dy, tape.slot(filters));
    if (!tape.wants(x)) return;
    const Tensor so_far = y.step().settings().fused_skip ? tape.filled_slot(x) : Tensor();
    run(Pass::data_gradient, so_far, filters, dy, so_far.exists() ? so_far : tape.slot(x));
  });
  return y;
}

Tensor batch_norm_relu(Statistics statistics, const kernels::Groups& groups, const Normalized& main,
                       const Normalized& skip) {
  using kernels::Skip;
  const kernels::BatchNormShape shape = batch_norm_shape(statistics, groups, main, skip);
  Step& step = main.x.step();
  const std::array inputs{main, skip};
  const Tensor y = step.temporary_like(main.x);
  const Tensor moments = step.temporary({2, shape.groups.count(), shape.channels, sizeof(kernels::Moments)}, DType::u8);
  const bool has_mask = step.device().is_gpu && shape.skip != Skip::none;
  const Tensor mask = has_mask ? step.temporary({y.size() / kernels::kPack}, DType::u8) : Tensor();

  kernels::BatchNormForward forward{.shape = shape, .y = y.out(), .mask = mask.out()};
  if (shape.skip == Skip::identity) forward.skip = skip.x.in();
  for (int b = 0; b < branch_count(shape.skip); ++b) {
    const auto& [x, weight, bias, running] = inputs[b];
    forward.branches[b] = {x.in(),
                           weight.in(),
                           bias.in(),
                           running.in(),
                           (shape.batch_statistics ? running : Tensor()).out(),
                           moments.slice({b, b + 1}).out()};
  }
  emit(step, forward);

  step.on_backward(y, {main.x, main.weight, main.bias, skip.x, skip.weight, skip.bias}, [=](Tape& tape) {
    const auto [dy, dy_extra] = tape.total_in_two(y);
    kernels::BatchNormBackward backward{.shape = shape, .dy = dy.in(), .dy_extra = dy_extra.in()};
    if (shape.skip != Skip::none) {
      backward.y = (has_mask ? Tensor() : y).in();
      backward.mask = mask.in();
      backward.g = (shape.skip == Skip::identity ? tape.slot(inputs[1].x) : y.step().temporary_like(y)).out();
    }
    for (int b = 0; b < branch_count(shape.skip); ++b) {
      const auto& [x, weight, bias, running] = inputs[b];
      backward.branches[b] = {x.in(),
                              weight.in(),
                              bias.in(),
                              moments.slice({b, b + 1}).in(),
                              tape.slot(x).out(),
                              tape.slot(weight).out(),
                              tape.slot(bias).out()};
    }
    emit(y.step(), backward);
  });
  return y;
}

Tensor max_pool(const Tensor& x) {
  require_map("max_pool", x);
  Step& step = x.step();
  const kernels::MaxPoolShape shape{extent(x, 0), extent(x, 1), extent(x, 2), extent(x, 3), x.dtype()};
  const Tensor y = step.temporary({shape.batch, shape.out_height(), shape.out_width(), shape.channels}, x.dtype());
  const Tensor winners = step.temporary(y.shape(), DType::u8);
  emit(step, kernels::MaxPool{shape, x.in(), y.out(), winners.out()});
  step.on_backward(y, {x}, [=](Tape& tape) {
    const auto [dy, dy_extra] = tape.total_in_two(y);
    emit(y.step(), kernels::MaxPoolBackward{shape, dy.in(), dy_extra.in(), winners.in(), tape.slot(x).out()});
  });
  return y;
}

Tensor mean_pool(const Tensor& x) {
  require_map("mean_pool", x);
  Step& step = x.step();
  const kernels::MeanPoolShape shape{extent(x, 0), extent(x, 1) * extent(x, 2), extent(x, 3), x.dtype()};
  const Tensor y = step.temporary({shape.batch, shape.channels});
  emit(step, kernels::MeanPool{shape, x.in(), y.out()});
  step.on_backward(y, {x}, [=](Tape& tape) {
    emit(y.step(), kernels::MeanPoolBackward{shape, tape.total(y).in(), tape.slot(x).out()});
  });
  return y;
}

}  // namespace holdfast

#include "kernels/convolution.h"

#include "engine/ops/image.h"
#include "engine/ops/plain.h"
#include "tests/support/check_op.h"

namespace holdfast::testing {
namespace {

using kernels::ConvolutionShape;

// visit(index in x, in w, in y) for the first channel of every product in the definition.
template <class Visit>
void for_each_tap(const ConvolutionShape& shape, const Visit& visit) {
  const int pad = shape.kernel / 2, taps = shape.kernel * shape.kernel;
  int64_t y = 0;
  for (int n = 0; n < shape.batch; ++n) {
    for (int top = -pad; top + shape.kernel <= shape.height + pad; top += shape.stride) {
      for (int left = -pad; left + shape.kernel <= shape.width + pad; left += shape.stride) {
        for (int k = 0; k < shape.out_channels; ++k, ++y) {
          for (int tap = 0; tap < taps; ++tap) {
            const int row = top + tap / shape.kernel, column = left + tap % shape.kernel;
            if (row < 0 || row >= shape.height || column < 0 || column >= shape.width) continue;
            visit(((n * shape.height + row) * shape.width + column) * shape.in_channels,
                  (k * taps + tap) * shape.in_channels, y);
          }
        }
      }
    }
  }
}

Arrays random_operands(const ConvolutionShape& shape, const DeviceInfo& device) {
  Array filters = Array::random({shape.out_channels, shape.kernel, shape.kernel, shape.in_channels}, shape.dtype);
  filters.dtype = filter_dtype(device, shape.dtype);
  return {Array::random({shape.batch, shape.height, shape.width, shape.in_channels}, shape.dtype), filters};
}

void check_all_passes(Runtime& runtime, const ConvolutionShape& shape) {
  INFO(name_of(kernels::ConvolutionTask{shape}));
  Arrays in = random_operands(shape, runtime.device().info());
  in.push_back(Array::random({shape.y_size()}, shape.dtype));
  Values y(shape.y_size()), dx(shape.x_size()), dw(shape.w_size());
  const double *x = in[0].values.data(), *w = in[1].values.data(), *dy = in[2].values.data();
  for_each_tap(shape, [&](int64_t at_x, int64_t at_w, int64_t at_y) {
    for (int c = 0; c < shape.in_channels; ++c) {
      y[at_y] += x[at_x + c] * w[at_w + c];
      dx[at_x + c] += dy[at_y] * w[at_w + c];
      dw[at_w + c] += dy[at_y] * x[at_x + c];
    }
  });

  const auto got = evaluate(runtime, in, [&](const Tensors& t) {
    const Tensor out = convolution(t[0], t[1], shape.stride);
    const Tensor loss = sum(cast(out, DType::f32).reshape(t[2].shape()) * cast(t[2], DType::f32));
    return Tensors{out, gradient(loss, t[0]).dense(), gradient(loss, t[1]).dense()};
  });
  CHECK(relative_error(got[0], y) <= tolerance_for(shape.dtype));
  CHECK(relative_error(got[1], dx) <= tolerance_for(shape.dtype));
  CHECK(relative_error(got[2], dw) <= tolerance_for(shape.dtype));
}

}  // namespace

TEST_CASE("every element of a convolution and its two gradients matches the definition") {
  Runtime runtime = isolating_runtime();
  const int pictures = runtime.device().info().image_channels;
  for (const DType dtype : testable_dtypes(runtime)) {
    for (const ConvolutionShape& shape :
         std::vector<ConvolutionShape>{{3, 9, 7, pictures, 16, 3, 1, dtype},  // the stems
                                       {2, 13, 18, pictures, 32, 7, 2, dtype},
                                       {5, 6, 5, 16, 16, 3, 1, dtype},
                                       {1, 1, 1, 32, 48, 3, 1, dtype},
                                       {7, 4, 4, 80, 96, 3, 1, dtype},
                                       {2, 17, 23, 32, 32, 3, 1, dtype},
                                       {3, 2, 2, 32, 256, 3, 1, dtype},
                                       {3, 7, 8, 16, 32, 3, 2, dtype},
                                       {3, 7, 8, 48, 80, 1, 2, dtype}}) {
      check_all_passes(runtime, shape);
    }
  }
}

TEST_CASE("a convolution's gradients match finite differences") {
  Runtime runtime = isolating_runtime();
  for (const int stride : {1, 2}) {
    const ConvolutionShape shape{2, 5, 4, 16, 16, 3, stride, DType::f32};
    check_op(
        runtime, random_operands(shape, runtime.device().info()),
        [&](const Tensors& in) { return convolution(in[0], in[1], stride); },
        [&](const Arrays& in) {
          Values y(shape.y_size());
          for_each_tap(shape, [&](int64_t at_x, int64_t at_w, int64_t at_y) {
            for (int c = 0; c < shape.in_channels; ++c) y[at_y] += in[0][at_x + c] * in[1][at_w + c];
          });
          return y;
        });
  }
}

}  // namespace holdfast::testing

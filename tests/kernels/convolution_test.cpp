#include "kernels/conv/convolution.h"

#include "bench/reference/layers.h"
#include "engine/ops/folded.h"
#include "engine/ops/image.h"
#include "engine/ops/math.h"
#include "kernels/conv/winograd.h"
#include "tests/support/check_op.h"

namespace holdfast::testing {
namespace {

using kernels::ConvolutionPass;
using kernels::ConvolutionShape;

Arrays random_operands(const ConvolutionShape& shape, const DeviceInfo& device) {
  Array filters = Array::random({shape.out_channels, shape.kernel, shape.kernel, shape.in_channels}, shape.dtype);
  filters.dtype = filter_dtype(device, shape.dtype);
  return {Array::random({shape.batch, shape.height, shape.width, shape.in_channels}, shape.dtype), filters};
}

void check_all_passes(Runtime& runtime, const ConvolutionShape& shape) {
  INFO(name_of(kernels::ConvolutionTask{shape}));
  Arrays in = random_operands(shape, runtime.device().info());
  in.push_back(Array::random({shape.y_size()}, shape.dtype));
  const Values &x = in[0].values, &w = in[1].values, &dy = in[2].values;
  const Values y = reference::convolution({shape, ConvolutionPass::forward}, x, w);
  const Values dx = reference::convolution({shape, ConvolutionPass::data_gradient}, w, dy);
  const Values dw = reference::convolution({shape, ConvolutionPass::weight_gradient}, x, dy);

  const auto got = evaluate(runtime, in, [&](const Tensors& t) {
    const Tensor out = convolution(t[0], t[1], shape.stride);
    const Tensor loss = sum(cast(out, DType::f32).reshape(t[2].shape()) * cast(t[2], DType::f32));
    return Tensors{out, gradient(loss, t[0]).dense(), gradient(loss, t[1]).dense()};
  });
  CHECK(relative_error(got[0], y) <= tolerance_for(shape.dtype));
  CHECK(relative_error(got[1], dx) <= tolerance_for(shape.dtype));
  CHECK(relative_error(got[2], dw) <= tolerance_for(shape.dtype));
}

void check_folded(Runtime& runtime, const ConvolutionShape& shape) {
  INFO(name_of(kernels::ConvolutionTask{shape}));
  const Arrays plain = random_operands(shape, runtime.device().info());
  const kernels::FilterLayout layout =
      filter_layout(runtime.device().info(), shape.dtype, shape.in_channels, shape.kernel);
  Array filters{{layout.at(shape.out_channels)}, Values(layout.at(shape.out_channels)), plain[1].dtype};
  for (int64_t i = 0; i < shape.w_size(); ++i) {
    const int64_t in_patch = i % shape.patch_size();
    filters.values[layout.at(i / shape.patch_size(), in_patch / shape.in_channels, i % shape.in_channels)] =
        plain[1][i];
  }
  const Array bias = Array::random({shape.out_channels});
  const Array skip =
      Array::random({shape.batch, shape.out_height(), shape.out_width(), shape.out_channels}, shape.dtype);

  Values biased = reference::convolution({shape, ConvolutionPass::forward}, plain[0].values, plain[1].values);
  Values rectified(biased.size());
  for (int64_t i = 0; i < shape.y_size(); ++i) {
    biased[i] += bias[i % shape.out_channels];
    rectified[i] = std::max(0.0, biased[i] + skip[i]);
  }
  const auto got = evaluate(runtime, {plain[0], filters, bias, skip}, [&](const Tensors& t) {
    const FoldedLayer layer{t[1], t[2], shape.kernel, shape.stride};
    return Tensors{folded_convolution(t[0], layer, Activation::none),
                   folded_convolution(t[0], layer, Activation::relu, t[3])};
  });
  CHECK(relative_error(got[0], biased) <= tolerance_for(shape.dtype));
  CHECK(relative_error(got[1], rectified) <= tolerance_for(shape.dtype));
}

}  // namespace

FP32_AND_BF16_TEST_CASE("every element of a convolution and its two gradients matches the definition") {
  Runtime runtime = isolating_runtime();
  const int images = runtime.device().info().image_channels;
  for (const ConvolutionShape& shape :
       std::vector<ConvolutionShape>{{3, 9, 7, images, 16, 3, 1, dtype},  // the stems
                                     {2, 13, 18, images, 32, 7, 2, dtype},
                                     {5, 6, 5, 16, 16, 3, 1, dtype},
                                     {1, 1, 1, 32, 48, 3, 1, dtype},
                                     {7, 4, 4, 80, 96, 3, 1, dtype},
                                     {2, 17, 23, 32, 32, 3, 1, dtype},
                                     {3, 2, 2, 32, 256, 3, 1, dtype},
                                     {41, 2, 2, 48, 160, 3, 1, dtype},  // small maps
                                     {30, 1, 1, 144, 32, 3, 1, dtype},
                                     {9, 3, 4, 16, 32, 3, 2, dtype},
                                     {9, 3, 4, 16, 32, 1, 2, dtype},
                                     {40, 3, 3, 64, 256, 1, 1, dtype},

                                     {3, 7, 8, 16, 32, 3, 2, dtype},
                                     {6, 23, 16, 32, 16, 3, 2, dtype},   // Winograd, with stride 2
                                     {14, 16, 15, 16, 16, 3, 1, dtype},  // and with several blocks of tiles

                                     {3, 7, 8, 48, 80, 1, 2, dtype},
                                     {5, 31, 32, images, 16, 3, 1, dtype},  // large enough for oneDNN
                                     {8, 17, 16, 16, 32, 3, 2, dtype},
                                     {4, 31, 32, 32, 64, 1, 2, dtype}}) {
    check_all_passes(runtime, shape);
  }
}

// The depth of the sums, which is what makes them round, is that of the full-width network.
TEST_CASE("on the CPU, Winograd gives every 3x3 layer of ResNet-18 as exactly as a direct convolution must") {
  Runtime runtime = isolating_runtime();
  if (runtime.device().info().is_gpu) return;
  for (const ConvolutionShape& shape : std::vector<ConvolutionShape>{{1, 32, 32, 64, 64, 3, 1},
                                                                     {1, 16, 16, 128, 128, 3, 1},
                                                                     {3, 8, 8, 256, 256, 3, 1},
                                                                     {7, 4, 4, 512, 512, 3, 1},
                                                                     {2, 32, 32, 64, 128, 3, 2},
                                                                     {5, 16, 16, 128, 256, 3, 2},
                                                                     {19, 8, 8, 256, 512, 3, 2}}) {
    CHECK(kernels::suits_winograd(shape));
    check_all_passes(runtime, shape);
  }
}

FP32_AND_BF16_TEST_CASE("a folded convolution matches the definition, with and without a skip and a ReLU") {
  Runtime runtime = isolating_runtime();
  const int images = runtime.device().info().image_channels;
  for (const ConvolutionShape& shape :
       std::vector<ConvolutionShape>{{3, 9, 7, images, 16, 3, 1, dtype},  // the stems
                                     {2, 13, 18, images, 80, 7, 2, dtype},
                                     {1, 1, 1, 32, 48, 3, 1, dtype},  // small maps, whose padding is left out
                                     {13, 2, 2, 48, 144, 3, 1, dtype},
                                     {7, 2, 11, 16, 16, 3, 1, dtype},
                                     {5, 7, 8, 16, 64, 3, 2, dtype},
                                     {3, 9, 8, 48, 80, 1, 2, dtype},
                                     {1, 4, 3, 80, 48, 3, 1, dtype},  // Winograd, with few tiles
                                     {1, 11, 9, 32, 16, 3, 1, dtype},
                                     {1, 8, 8, 512, 96, 3, 1, dtype},
                                     {5, 7, 7, 144, 208, 3, 1, dtype},  // with many
                                     {19, 16, 15, 16, 16, 3, 1, dtype},
                                     {6, 23, 16, 32, 80, 3, 2, dtype}}) {
    check_folded(runtime, shape);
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
          return reference::convolution({shape, ConvolutionPass::forward}, in[0].values, in[1].values);
        });
  }
}

}  // namespace holdfast::testing

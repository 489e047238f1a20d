#include "engine/models/token_layers.h"

#include "engine/ops/image.h"
#include "engine/ops/transformer.h"

namespace holdfast {

DType filter_dtype(const DeviceInfo& device, const Graph& graph, DType dtype) {
  return graph.is_transformer() ? dtype : filter_dtype(device, dtype);
}

Tensor TokenLayers::tensor(int index) const {
  if (index == layers::kNoTensor) return {};
  if (graph.tensors()[index].role != Role::filter) return slots[index].in(others);
  const Shape& shape = slots[index].shape;
  return slots[index].in(filters).reshape({shape.rows(), shape.row_size()});
}

Tensor TokenLayers::apply(const layers::PatchEmbedding& layer, const Tensor& x, const Tensor& /*skip*/) const {
  const auto height = static_cast<int>(x.shape()[1]), width = static_cast<int>(x.shape()[2]);
  graph.require_image_size(height, width);
  // A smooth patch makes large sums that cancel. In DINOv2 their rounding would outweigh that of all later layers.
  const DenseLayer projection{.weight = tensor(layer.filters),
                              .bias = tensor(layer.bias),
                              .is_frozen = positions.exists(),
                              .sums_short_runs = true};
  const Tensor tokens = dense(patches(x, layer.patch), projection, DType::f32);
  if (positions.exists()) return add_positions(tokens, positions);
  const Tensor stored = tensor(layer.positions);
  return add_positions(tokens,
                       position_table(tensor(layer.class_token), stored.reshape({stored.shape()[1], stored.shape()[2]}),
                                      height / layer.patch, width / layer.patch));
}

Tensor TokenLayers::apply(const layers::LayerNorm& layer, const Tensor& x, const Tensor& /*skip*/) const {
  return layer_norm(x, tensor(layer.weight), tensor(layer.bias), layer.is_last ? DType::f32 : images.dtype());
}

Tensor TokenLayers::apply(const layers::Linear& layer, const Tensor& x, const Tensor& skip) const {
  return dense(x,
               {tensor(layer.weight), tensor(layer.bias), tensor(layer.scale), layer.applies_gelu, positions.exists()},
               skip.exists() ? DType::f32 : x.dtype(), skip);
}

Tensor TokenLayers::apply(layers::Attention /*layer*/, const Tensor& x, const Tensor& /*skip*/) const {
  return attention(x);
}

Tensor TokenLayers::apply(layers::ClassToken /*layer*/, const Tensor& x, const Tensor& /*skip*/) const {
  return slice_tokens(x, {0, 1}).reshape({x.rows(), x.shape()[2]});
}

Tensor TokenLayers::as_map(const Tensor& x) const {
  if (!graph.is_transformer()) return x;
  const int patch = graph.patch();
  return slice_tokens(x, {1, x.shape()[1]})
      .reshape({x.rows(), images.shape()[1] / patch, images.shape()[2] / patch, x.shape()[2]});
}

}  // namespace holdfast

// A transformer's layers as ops. Training and prediction run the same ones, on tensors of their own.
#pragma once

#include "engine/models/graph.h"

namespace holdfast {

// What a graph's filters are stored in while its maps or tokens are of `dtype`.
DType filter_dtype(const DeviceInfo& device, const Graph& graph, DType dtype);

struct TokenLayers {
  const Graph& graph;
  std::span<const Parameters::Slot> slots;  // of the graph's tensors: in `filters` if that is their role
  Tensor filters, others;
  Tensor images;
  Tensor positions;  // for prediction: the finished position_table(). The layers are then frozen

  Tensor apply(const layers::PatchEmbedding& layer, const Tensor& x, const Tensor& skip) const;
  Tensor apply(const layers::LayerNorm& layer, const Tensor& x, const Tensor& skip) const;
  Tensor apply(const layers::Linear& layer, const Tensor& x, const Tensor& skip) const;
  Tensor apply(layers::Attention layer, const Tensor& x, const Tensor& skip) const;
  Tensor apply(layers::ClassToken layer, const Tensor& x, const Tensor& skip) const;

  // The patches' tokens as a map [rows, height, width, channels]. A map stays as it is.
  Tensor as_map(const Tensor& x) const;

 private:
  Tensor tensor(int index) const;
};

template <class Kind>
concept TokenLayer = requires(const TokenLayers layers, const Kind kind) {
  layers.apply(kind, Tensor(), Tensor());
};

}  // namespace holdfast

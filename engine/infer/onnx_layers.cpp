#include "engine/infer/onnx_layers.h"

#include "engine/infer/folded_model.h"
#include "engine/models/weights.h"

namespace holdfast {
namespace {

OnnxGraph::Attributes window(int64_t side, int64_t stride) {
  return {{{"kernel_shape", {side, side}}, {"strides", {stride, stride}}, {"pads", OnnxGraph::Extents(4, side / 2)}}};
}

}  // namespace

void add_network(OnnxGraph& onnx, const TensorFile& weights, const std::string& images) {
  const Architecture architecture = architecture_of(weights);
  const Graph graph = architecture.graph();
  std::vector<std::string> results;
  const auto constant = [&](const TensorSpec& tensor, std::span<const float> values) {
    return onnx.constant(tensor.name, tensor.shape.extents(), values);
  };
  const auto stored = [&](const TensorSpec& tensor) {
    return constant(tensor, checked_floats(weights, tensor.name, tensor.shape));
  };

  const Overloaded print{
      [&](const Layer&, layers::Images) { return images; },
      [&](const Layer& layer, const layers::ConvNorm& conv) {
        const FoldedWeights folded(weights, graph, conv);
        return onnx.node(layer.name, "Conv",
                         {results[layer.input], constant(graph.tensors()[conv.filters], folded.filters),
                          constant(graph.tensors()[conv.bias], folded.bias)},
                         window(conv.kernel, conv.stride));
      },
      [&](const Layer& layer, layers::Relu) {
        const std::string& x = results[layer.input];
        return onnx.node(layer.name, "Relu",
                         {layer.skip == Layer::kNone ? x : onnx.node(x + ".sum", "Add", {x, results[layer.skip]})});
      },
      [&](const Layer& layer, layers::MaxPool) {
        return onnx.node(layer.name, "MaxPool", {results[layer.input]}, window(3, 2));
      },
      [&](const Layer& layer, layers::MeanPool) {
        return onnx.node(layer.name, "Flatten", {onnx.node("avgpool", "GlobalAveragePool", {results[layer.input]})});
      }};
  graph.for_each_layer([&](Node, const Layer& layer, const auto& kind) { results.push_back(print(layer, kind)); });

  const auto [weight, bias] = architecture.head_tensors(graph);
  onnx.output(onnx.node("logits", "Gemm", {results.back(), stored(weight), stored(bias)}, {.scalars = {{"transB", 1}}}),
              {architecture.outputs});
}

}  // namespace holdfast

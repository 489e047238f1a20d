#include "engine/infer/onnx_layers.h"

#include <numbers>

#include "engine/infer/folded_model.h"
#include "engine/models/weights.h"
#include "engine/ops/transformer.h"
#include "kernels/attention/attention.h"

namespace holdfast {
namespace {

OnnxGraph::Attributes window(int64_t side, int64_t stride) {
  return {{{"kernel_shape", {side, side}}, {"strides", {stride, stride}}, {"pads", OnnxGraph::Extents(4, side / 2)}}};
}

// The nodes of one layer, named after it and numbered. The operator set has no LayerNorm, GELU or attention, so those
// are spelt as PyTorch's exporter does, which runtimes recognise.
class Nodes {
 public:
  using Name = std::string;

  Nodes(OnnxGraph& onnx, const Layer& layer) : onnx_(onnx), layer_(layer) {}

  Name operator()(const char* op, const std::vector<Name>& inputs, const OnnxGraph::Attributes& attributes = {}) {
    return onnx_.node(next_name(), op, inputs, attributes);
  }
  Name number(float value) { return onnx_.constant(next_name(), {}, std::array{value}); }
  Name integers(const OnnxGraph::Extents& values) { return onnx_.integers(next_name(), values); }
  Name reshape(const Name& x, const OnnxGraph::Extents& shape) { return (*this)("Reshape", {x, integers(shape)}); }
  Name transpose(const Name& x, const OnnxGraph::Extents& order) {
    return (*this)("Transpose", {x}, {{{"perm", order}}});
  }
  Name slice(const Name& x, int64_t axis, Range range) {
    return (*this)("Slice", {x, integers({range.begin}), integers({range.end}), integers({axis})});
  }

 private:
  Name next_name() { return layer_.name + "." + std::to_string(count_++); }

  OnnxGraph& onnx_;
  const Layer& layer_;
  int count_ = 0;
};

std::string standardized(Nodes& node, const std::string& x) {
  const auto mean = [&](const std::string& of) { return node("ReduceMean", {of}, {{{"axes", {-1}}}}); };
  const std::string centred = node("Sub", {x, mean(x)}), variance = mean(node("Pow", {centred, node.number(2)}));
  return node("Div", {centred, node("Sqrt", {node("Add", {variance, node.number(kLayerNormEpsilon)})})});
}

std::string gelu(Nodes& node, const std::string& x) {
  const std::string erf = node("Erf", {node("Div", {x, node.number(std::numbers::sqrt2_v<float>)})});
  return node("Mul", {node("Mul", {x, node("Add", {erf, node.number(1)})}), node.number(0.5)});
}

std::string attention(Nodes& node, const std::string& qkv, int64_t width) {
  const auto heads_of = [&](kernels::Projection part, const OnnxGraph::Extents& order) {
    const std::string own = node.slice(qkv, 2, {part * width, (part + 1) * width});
    return node.transpose(node.reshape(own, {0, 0, width / kernels::kHeadSize, kernels::kHeadSize}), order);
  };
  const std::string dots =
      node("MatMul", {heads_of(kernels::kQuery, {0, 2, 1, 3}), heads_of(kernels::kKey, {0, 2, 3, 1})});
  const std::string p = node("Softmax", {node("Mul", {dots, node.number(kernels::kScoreScale)})});
  return node.reshape(node.transpose(node("MatMul", {p, heads_of(kernels::kValue, {0, 2, 1, 3})}), {0, 2, 1, 3}),
                      {0, 0, width});
}

}  // namespace

void add_network(OnnxGraph& onnx, const TensorFile& weights, const std::string& images, int height, int width) {
  const Architecture architecture = architecture_of(weights);
  const Graph graph = architecture.graph();
  std::vector<std::string> results;
  const auto constant = [&](const TensorSpec& tensor, std::span<const float> values) {
    return onnx.constant(tensor.name, tensor.shape.extents(), values);
  };
  const auto stored = [&](const TensorSpec& tensor) {
    return constant(tensor, checked_floats(weights, tensor.name, tensor.shape));
  };

  const auto held = [&](int tensor) { return stored(graph.tensors()[tensor]); };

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
      },
      [&](const Layer& layer, const layers::PatchEmbedding& embedding) {
        Nodes node(onnx, layer);
        const OnnxGraph::Extents patch(2, embedding.patch);
        const std::string map = node("Conv", {images, held(embedding.filters), held(embedding.bias)},
                                     {{{"kernel_shape", patch}, {"strides", patch}}});
        const std::string tokens = node.transpose(node.reshape(map, {0, 0, -1}), {0, 2, 1});
        const std::vector<float> table = folded_positions(weights, graph, height, width);
        const Shape shape{std::ssize(table) / layer.channels, layer.channels};
        return node("Add", {node("Pad", {tokens, node.integers({0, 1, 0, 0, 0, 0})}),
                            onnx.constant(graph.tensors()[embedding.positions].name, shape.extents(), table)});
      },
      [&](const Layer& layer, const layers::LayerNorm& norm) {
        Nodes node(onnx, layer);
        return node("Add",
                    {node("Mul", {standardized(node, results[layer.input]), held(norm.weight)}), held(norm.bias)});
      },
      [&](const Layer& layer, const layers::Linear& linear) {
        Nodes node(onnx, layer);
        std::string y = node("MatMul", {results[layer.input], node.transpose(held(linear.weight), {1, 0})});
        y = node("Add", {y, held(linear.bias)});
        if (linear.applies_gelu) y = gelu(node, y);
        if (linear.scale != layers::kNoTensor) y = node("Mul", {y, held(linear.scale)});
        return layer.skip == Layer::kNone ? y : node("Add", {y, results[layer.skip]});
      },
      [&](const Layer& layer, layers::Attention) {
        Nodes node(onnx, layer);
        return attention(node, results[layer.input], layer.channels);
      },
      [&](const Layer& layer, layers::ClassToken) {
        return onnx.node(layer.name, "Flatten", {Nodes(onnx, layer).slice(results[layer.input], 1, {0, 1})});
      }};
  graph.for_each_layer([&](Node, const Layer& layer, const auto& kind) { results.push_back(print(layer, kind)); });

  const auto [weight, bias] = architecture.head_tensors(graph);
  onnx.output(onnx.node("logits", "Gemm", {results.back(), stored(weight), stored(bias)}, {.scalars = {{"transB", 1}}}),
              {architecture.outputs});
}

}  // namespace holdfast

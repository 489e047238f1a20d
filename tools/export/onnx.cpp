#include "tools/export/onnx.h"

#include "kernels/backend/host/files.h"
#include "kernels/base/error.h"
#include "methods/prediction/predictor.h"
#include "tools/common/own_file.h"
#include "tools/export/onnx_graph.h"

namespace holdfast {
namespace {

constexpr size_t kLargestFile = INT32_MAX;  // protobuf's limit

OnnxGraph::Attributes window(int64_t side, int64_t stride) {
  return {{{"kernel_shape", {side, side}}, {"strides", {stride, stride}}, {"pads", OnnxGraph::Extents(4, side / 2)}}};
}

// Not folded into the first layer, whose padding must stay zero.
std::string normalized_input(OnnxGraph& graph, const ModelInfo& info) {
  const kernels::Normalization constants = constants_of(info.normalize);
  const Shape per_channel{3, 1, 1};
  std::string x = graph.input("pixels", OnnxGraph::kUint8, {info.size.height, info.size.width, 3});
  x = graph.node("floats", "Cast", {x}, {.scalars = {{"to", OnnxGraph::kFloat}}});
  x = graph.node("planes", "Transpose", {x}, {{{"perm", {0, 3, 1, 2}}}});
  x = graph.node("scaled", "Div", {x, graph.constant("white", {}, std::array{255.0f})});
  x = graph.node("centred", "Sub", {x, graph.constant("mean", per_channel.extents(), constants.mean)});
  return graph.node("images", "Div", {x, graph.constant("std", per_channel.extents(), constants.deviation)});
}

std::string to_onnx(const TensorFile& model) {
  const ModelInfo info = Predictor::info_of(model);
  const Architecture architecture = Architecture::of(model);
  const std::vector<ConvLayer> layers = layers_of(architecture);
  OnnxGraph graph;

  const auto convolve = [&](int index, const std::string& x) {
    const ConvLayer& layer = layers[index];
    const FoldedWeights folded(model, layer);
    return graph.node(layer.norm, "Conv",
                      {x, graph.constant(layer.filters, layer.filter_shape().extents(), folded.filters),
                       graph.constant(layer.norm + ".bias", Shape{layer.out}.extents(), folded.bias)},
                      window(layer.kernel, layer.stride));
  };
  const auto rectify = [&](const std::string& main, const std::string& skip) {
    return graph.node(main + ".relu", "Relu", {skip.empty() ? main : graph.node(main + ".sum", "Add", {main, skip})});
  };
  const auto pool = [&](const std::string& x) { return graph.node("maxpool", "MaxPool", {x}, window(3, 2)); };
  const auto head = [&](const std::string& name, const Shape& shape) {
    return graph.constant(name, shape.extents(), checked_floats(model, name, shape));
  };

  std::string x = run_stages(architecture.stem, normalized_input(graph, info), convolve, rectify, pool).back();
  x = graph.node("features", "Flatten", {graph.node("avgpool", "GlobalAveragePool", {x})});
  const int outputs = architecture.outputs;
  x = graph.node("logits", "Gemm", {x, head("fc.weight", {outputs, layers.back().out}), head("fc.bias", {outputs})},
                 {.scalars = {{"transB", 1}}});
  graph.output(x, {outputs});
  return graph.model({{"classes", model.metadata.at("classes")}});
}

bool may_replace(const std::filesystem::path& path) {
  std::error_code unreadable;  // writing will say why
  if (!std::filesystem::exists(std::filesystem::symlink_status(path, unreadable))) return true;
  if (!std::filesystem::is_regular_file(path, unreadable)) return false;
  return std::filesystem::file_size(path, unreadable) == 0 || file_starts_with(path, OnnxGraph::signature());
}

}  // namespace

void export_onnx(const TensorFile& model, const std::filesystem::path& path) {
  if (!may_replace(path)) {
    fail(ErrorKind::usage, "{} exists, and is not a file that holdfast exported; remove it, or give another --out",
         path.string());
  }
  const std::string bytes = to_onnx(model);
  if (bytes.size() > kLargestFile) {
    fail(ErrorKind::data, "{} would take {}, and an ONNX file holds at most {}", model.origin,
         format_bytes(bytes.size()), format_bytes(kLargestFile));
  }
  remove_partial_files(path);
  replace_file(path, {bytes});
}

}  // namespace holdfast

#include "tools/export/onnx.h"

#include "engine/infer/onnx_layers.h"
#include "kernels/backend/host/files.h"
#include "kernels/base/error.h"
#include "methods/prediction/predictor.h"
#include "tools/common/own_file.h"

namespace holdfast {
namespace {

constexpr size_t kLargestFile = INT32_MAX;  // protobuf's limit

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
  OnnxGraph graph;
  add_network(graph, model, normalized_input(graph, info), info.size.height, info.size.width);
  std::map<std::string, std::string> metadata{{"classes", model.metadata.at("classes")}};
  if (info.bit_depth != kFullBitDepth) metadata["bit_depth"] = std::to_string(info.bit_depth);
  return graph.model(metadata);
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

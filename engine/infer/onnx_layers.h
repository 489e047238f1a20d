// A saved network as ONNX nodes.
#pragma once

#include "engine/infer/onnx_graph.h"
#include "engine/io/tensor_file.h"

namespace holdfast {

// From `images`, float [batch, RGB, height, width], to the graph's output `logits`.
void add_network(OnnxGraph& onnx, const TensorFile& weights, const std::string& images, int height, int width);

}  // namespace holdfast

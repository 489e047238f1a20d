// ResNets (He et al., "Deep Residual Learning for Image Recognition", CVPR 2016) of any width, as torchvision has them:
// a bottleneck block strides in its 3x3 layer.
#include "engine/models/backbone.h"
#include "engine/models/weights.h"
#include "kernels/base/format.h"

namespace holdfast {
namespace {

struct Depth {
  std::array<int, 4> blocks;  // in each stage
  bool has_bottlenecks;
};

Node residual_block(Graph& graph, Node x, const std::string& name, int width, int stride, bool is_bottleneck) {
  const auto layer = [&](Node input, int number, const Graph::Filters& filters) {
    return graph.conv_norm(input, fmt::format("{}conv{}", name, number), fmt::format("{}bn{}", name, number), filters);
  };
  const int channels = is_bottleneck ? 4 * width : width;
  const Node skip = stride == 1 && graph.channels(x) == channels
                        ? x
                        : graph.conv_norm(x, name + "downsample.0", name + "downsample.1", {channels, 1, stride});
  if (!is_bottleneck) {
    x = graph.relu(layer(x, 1, {width, 3, stride}));
    return graph.relu(layer(x, 2, {width, 3}), skip);
  }
  x = graph.relu(layer(x, 1, {width, 1}));
  x = graph.relu(layer(x, 2, {width, 3, stride}));
  return graph.relu(layer(x, 3, {channels, 1}), skip);
}

template <Depth kDepth>
Graph describe(const Architecture& architecture) {
  // DARE's code leaves the small network with PyTorch's default filters.
  const bool is_small = architecture.stem == Stem::small;
  Graph graph(is_small ? Graph::FilterInit::uniform : Graph::FilterInit::he_normal);
  Node x = graph.relu(
      graph.conv_norm(Graph::kImages, "conv1", "bn1", {architecture.width, is_small ? 3 : 7, is_small ? 1 : 2}));
  if (!is_small) x = graph.max_pool(x);
  for (int stage = 0; stage < 4; ++stage) {
    for (int block = 0; block < kDepth.blocks[stage]; ++block) {
      x = residual_block(graph, x, fmt::format("layer{}.{}.", stage + 1, block), architecture.width << stage,
                         stage > 0 && block == 0 ? 2 : 1, kDepth.has_bottlenecks);
    }
    graph.mark_stage(x);
  }
  graph.mean_pool(x);
  return graph;
}

template <Depth kDepth>
bool recognize(const TensorFile& weights, Architecture& architecture) {
  const HostTensor* stem = weights.find("conv1.weight");
  if (stem == nullptr || stem->shape.size() != 4) return false;
  architecture.width = static_cast<int>(std::clamp<int64_t>(stem->shape[0], 1, Architecture::kMaxWidth));
  architecture.stem = stem->shape[2] == 3 ? Stem::small : Stem::imagenet;
  const bool has_bottlenecks = weights.find("layer1.0.conv3.weight") != nullptr;
  const bool is_deep = has_bottlenecks || weights.find("layer1.2.conv1.weight") != nullptr;
  return has_bottlenecks == kDepth.has_bottlenecks && is_deep == (kDepth.blocks[0] > 2);
}

// From the names of transformers' ResNetModel.
void translate(TensorFile& weights) {
  if (weights.find("embedder.embedder.convolution.weight") == nullptr) return;
  std::vector<Renaming> renamings{{"embedder.embedder.convolution.", "conv1."},
                                  {"embedder.embedder.normalization.", "bn1."},
                                  {"shortcut.convolution.", "downsample.0."},
                                  {"shortcut.normalization.", "downsample.1."},
                                  {"classifier.1.", "fc."}};
  for (int i = 0; i < 4; ++i) {
    renamings.push_back({fmt::format("encoder.stages.{}.layers.", i), fmt::format("layer{}.", i + 1)});
    renamings.push_back({fmt::format("layer.{}.convolution.", i), fmt::format("conv{}.", i + 1)});
    renamings.push_back({fmt::format("layer.{}.normalization.", i), fmt::format("bn{}.", i + 1)});
  }
  rename_tensors(weights, renamings);
}

template <Depth kDepth>
Backbone resnet(int layers) {
  return {fmt::format("resnet{}", layers), fmt::format("ResNet-{}", layers), describe<kDepth>, recognize<kDepth>,
          translate};
}

}  // namespace

Backbone resnet18() { return resnet<Depth{{2, 2, 2, 2}, false}>(18); }
Backbone resnet34() { return resnet<Depth{{3, 4, 6, 3}, false}>(34); }
Backbone resnet50() { return resnet<Depth{{3, 4, 6, 3}, true}>(50); }

}  // namespace holdfast

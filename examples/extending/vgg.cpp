// A new backbone: VGG's plain stack of 3x3 convolutions (Simonyan and Zisserman, 2015), with BatchNorm. This one
// description is all that training, prediction, the ONNX export and the analyses need.
#include "engine/models/backbone.h"
#include "kernels/base/format.h"

using namespace holdfast;

namespace {

Graph describe(const Architecture& architecture) {
  constexpr int kStages = 3, kLayersPerStage = 2;
  Graph graph;
  Node x = Graph::kImages;
  for (int stage = 0; stage < kStages; ++stage) {
    if (stage > 0) x = graph.max_pool(x);
    for (int layer = 0; layer < kLayersPerStage; ++layer) {
      const std::string name = fmt::format("stages.{}.{}", stage, layer);
      x = graph.relu(graph.conv_norm(x, name + ".conv", name + ".norm", {.channels = architecture.width << stage}));
    }
    graph.mark_stage(x);
  }
  graph.mean_pool(x);
  return graph;
}

}  // namespace

Backbone vgg_backbone() { return {.name = "vgg", .title = "VGG", .describe = describe}; }

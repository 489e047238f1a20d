#include "engine/models/backbone.h"

#include <cmath>

#include "kernels/base/error.h"

namespace holdfast {

// Each is defined in its network's file.
Backbone resnet18(), resnet34(), resnet50(), vit_small(), vit_base(), dinov2_small(), dinov2_base();

namespace {

std::deque<Backbone>& registry() {
  static std::deque<Backbone> all{resnet18(), resnet34(),     resnet50(),   vit_small(),
                                  vit_base(), dinov2_small(), dinov2_base()};
  return all;
}

const Backbone& backbone_of(const Architecture& architecture) {
  const Backbone* backbone = find_backbone(architecture.backbone);
  if (backbone == nullptr) fail(ErrorKind::internal, "no backbone is registered as {}", architecture.backbone);
  return *backbone;
}

}  // namespace

const std::deque<Backbone>& backbones() { return registry(); }

void register_backbone(Backbone backbone) {
  if (find_backbone(backbone.name) != nullptr) fail(ErrorKind::internal, "two backbones are named {}", backbone.name);
  registry().push_back(std::move(backbone));
}

const Backbone* find_backbone(std::string_view name) {
  for (const Backbone& backbone : backbones()) {
    if (backbone.name == name) return &backbone;
  }
  return nullptr;
}

std::string backbone_names() {
  std::string names;
  for (const Backbone& backbone : backbones()) names += (names.empty() ? "" : "|") + backbone.name;
  return names;
}

Graph Architecture::graph() const { return backbone_of(*this).describe(*this); }

std::array<TensorSpec, 2> Architecture::head_tensors(const Graph& graph, int head) const {
  const std::string name = backbone_of(*this).head + (head == 0 ? "" : std::to_string(head + 1));
  const int features = graph.feature_count();
  const Initializer as_in_pytorch{Initializer::Kind::uniform, 1 / std::sqrt(static_cast<float>(features))};
  return {{{name + ".weight", {outputs, features}, Role::head, as_in_pytorch},
           {name + ".bias", {outputs}, Role::head_bias, as_in_pytorch}}};
}

std::string Architecture::describe() const {
  if (!backbone_of(*this).has_width_and_stem) return backbone_of(*this).title;
  return fmt::format("{} of width {} with the {} stem", backbone_of(*this).title, width,
                     kStemNames[static_cast<int>(stem)]);
}

}  // namespace holdfast

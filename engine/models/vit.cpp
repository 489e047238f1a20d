// The vision transformer (Dosovitskiy et al., "An Image is Worth 16x16 Words", ICLR 2021) under timm's names. DINOv2
// (Oquab et al., TMLR 2024) is the same network with smaller patches, and a learnt scale on each residual branch.
#include "engine/models/vit.h"

#include "engine/models/backbone.h"
#include "engine/models/weights.h"
#include "kernels/base/format.h"

namespace holdfast {
namespace {

Node transformer_block(Graph& graph, Node x, const std::string& name, const VitShape& shape) {
  const auto scale = [&](const char* layer) { return shape.has_layer_scale ? name + layer : ""; };
  Node y = graph.layer_norm(x, name + "norm1");
  y = graph.attention(graph.linear(y, name + "attn.qkv", 3 * shape.width), name + "attn");
  x = graph.residual_linear(y, name + "attn.proj", /*skip=*/x, scale("ls1"));
  y = graph.gelu_linear(graph.layer_norm(x, name + "norm2"), name + "mlp.fc1", 4 * shape.width);
  return graph.residual_linear(y, name + "mlp.fc2", /*skip=*/x, scale("ls2"));
}

// transformers keeps the three projections apart. Any that do not fit together stay so, and are reported later.
void join_projections(TensorFile& weights, const std::string& attention, const char* tensor) {
  const auto name_of = [&](const char* part) { return fmt::format("{}attention.{}.{}", attention, part, tensor); };
  const HostTensor* query = weights.find(name_of("query"));
  if (query == nullptr || query->shape.empty()) return;
  HostTensor joined{query->dtype, query->shape, {}};
  for (const char* part : {"query", "key", "value"}) {
    const HostTensor* own = weights.find(name_of(part));
    if (own == nullptr || own->dtype != joined.dtype || own->shape != joined.shape || own->bytes.empty()) return;
    joined.bytes += own->bytes;
  }
  joined.shape[0] *= 3;
  for (const char* part : {"query", "key", "value"}) weights.tensors.erase(name_of(part));
  weights.tensors[fmt::format("{}qkv.{}", attention, tensor)] = std::move(joined);
}

// From the names of transformers' ViTModel and Dinov2Model.
void translate(TensorFile& weights) {
  const HostTensor* token = weights.find("embeddings.cls_token");
  if (token == nullptr || token->shape.empty()) return;
  std::vector<Renaming> renamings{{"embeddings.cls_token", "cls_token"},
                                  {"embeddings.position_embeddings", "pos_embed"},
                                  {"embeddings.patch_embeddings.projection.", "patch_embed.proj."},
                                  {"encoder.layer.", "blocks."},
                                  {"layernorm_before.", "norm1."},
                                  {"attention.output.dense.", "attn.proj."},
                                  {"attention.attention.", "attn.attention."},
                                  {"layer_scale1.lambda1", "ls1.gamma"},
                                  {"layernorm_after.", "norm2."},
                                  {"intermediate.dense.", "mlp.fc1."},
                                  {"output.dense.", "mlp.fc2."},
                                  {"layer_scale2.lambda1", "ls2.gamma"},
                                  {"layernorm.", "norm."}};
  // Its DINOv2 classifier also reads the mean patch, and so cannot be our head.
  const HostTensor* head = weights.find("classifier.weight");
  if (head != nullptr && head->shape.size() == 2 && head->shape[1] == token->shape.back())
    renamings.push_back({"classifier.", "head."});
  std::erase_if(weights.tensors, [](const auto& tensor) { return tensor.first.starts_with("pooler."); });
  rename_tensors(weights, renamings);
  for (int block = 0; weights.find(fmt::format("blocks.{}.norm1.weight", block)) != nullptr; ++block) {
    for (const char* tensor : {"weight", "bias"})
      join_projections(weights, fmt::format("blocks.{}.attn.", block), tensor);
  }
}

template <VitShape kShape>
Backbone vit(const std::string& name, const std::string& title, const std::string& normalization) {
  return {.name = name,
          .title = title,
          .describe = [](const Architecture&) { return describe_vit(kShape); },
          .recognize =
              [](const TensorFile& weights, Architecture&) {
                const HostTensor* filters = weights.find("patch_embed.proj.weight");
                return filters != nullptr &&
                       filters->shape == std::vector<int64_t>{kShape.width, 3, kShape.patch, kShape.patch};
              },
          .translate = translate,
          .head = "head",
          .has_width_and_stem = false,
          .normalization = normalization};
}

}  // namespace

Graph describe_vit(const VitShape& shape) {
  Graph graph;
  Node x = graph.patch_embedding("patch_embed.proj", "cls_token", "pos_embed", {shape.width, shape.patch, shape.grid});
  for (int block = 0; block < shape.depth; ++block) {
    x = transformer_block(graph, x, fmt::format("blocks.{}.", block), shape);
    if ((block + 1) * Graph::kMaxStages / shape.depth > block * Graph::kMaxStages / shape.depth) graph.mark_stage(x);
  }
  graph.class_token(x, "norm");
  return graph;
}

Backbone vit_small() { return vit<VitShape{384, 16, 14, false}>("vit-small", "ViT-S/16", "inception"); }
Backbone vit_base() { return vit<VitShape{768, 16, 14, false}>("vit-base", "ViT-B/16", "inception"); }
Backbone dinov2_small() { return vit<VitShape{384, 14, 37, true}>("dinov2-small", "DINOv2-S/14", "imagenet"); }
Backbone dinov2_base() { return vit<VitShape{768, 14, 37, true}>("dinov2-base", "DINOv2-B/14", "imagenet"); }

}  // namespace holdfast

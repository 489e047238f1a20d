// A backbone as data: its layers, how they connect, and the tensors that they hold. Model trains it, FoldedModel
// predicts with it, and the ONNX export prints it.
//
//   Graph graph;
//   Node x = graph.relu(graph.conv_norm(Graph::kImages, "conv1", "bn1", {.channels = 32, .stride = 2}));
//   x = graph.relu(graph.conv_norm(x, "conv2", "bn2", {.channels = 32}), /*skip=*/x);
//   graph.mean_pool(x);
#pragma once

#include <variant>

#include "engine/nn/parameters.h"

namespace holdfast {

// A layer's result: an index into Graph::layers().
using Node = int;

struct Initializer {
  enum class Kind { constant, uniform, normal };

  Kind kind = Kind::constant;
  float scale = 0;  // the value, the bound, or the deviation
};

struct TensorSpec {
  std::string name;
  Shape shape;  // in a file, as PyTorch has it
  Role role;
  Initializer initializer;
  bool reads_images = false;
};

// The kinds of layer. Their tensors are indices into Graph::tensors().
namespace layers {

struct Images {};
// A convolution with padding kernel / 2 and no bias, and its BatchNorm. Only a Relu can take the result.
struct ConvNorm {
  int filters, weight, bias, running_mean, running_var;
  int kernel, stride;
};
// relu(input + skip).
struct Relu {};
// 3x3, stride 2, padding 1.
struct MaxPool {};
// Over all positions, to [rows, channels].
struct MeanPool {};

// Those of a transformer, on tokens [rows, tokens, channels].
constexpr int kNoTensor = -1;
// From images to a class token and a token for each patch, with their position embeddings added.
struct PatchEmbedding {
  int filters, bias, class_token, positions;
  int patch;
};
struct LayerNorm {
  int weight, bias;
  bool is_last = false;  // it then gives fp32, in any precision
};
// gelu(input weight^T + bias), or (input weight^T + bias) scale + skip.
struct Linear {
  int weight, bias, scale = kNoTensor;
  bool applies_gelu = false;
};
// From queries, keys and values side by side, in heads of 64 channels.
struct Attention {};
// The first token, as [rows, channels].
struct ClassToken {};

}  // namespace layers

struct Layer {
  static constexpr Node kNone = -1;

  std::string name;
  std::variant<layers::Images, layers::ConvNorm, layers::Relu, layers::MaxPool, layers::MeanPool,
               layers::PatchEmbedding, layers::LayerNorm, layers::Linear, layers::Attention, layers::ClassToken>
      kind;
  Node input = kNone, skip = kNone;
  int channels = 3;
  int reduction = 1;  // how many of the image's pixels, along a side, become one of this map's

  template <class Kind>
  bool is() const {
    return std::holds_alternative<Kind>(kind);
  }
};

class Graph {
 public:
  static constexpr Node kImages = 0;
  static constexpr int kMaxStages = 4;

  // PyTorch's default, or He's normal values over the outputs, which torchvision uses.
  enum class FilterInit { uniform, he_normal };
  struct Filters {
    int channels, kernel = 3, stride = 1;
  };
  struct Patches {
    int channels, side;
    int grid;  // the side of the stored position embeddings, in patches
  };

  explicit Graph(FilterInit filter_init = FilterInit::he_normal) : filter_init_(filter_init) {}

  // Its tensors are `convolution`.weight, and `norm`.weight, .bias, .running_mean and .running_var.
  Node conv_norm(Node x, const std::string& convolution, const std::string& norm, const Filters& filters);
  // `x` is a conv_norm(). `skip` is a map of the same shape, or another conv_norm().
  Node relu(Node x, Node skip = Layer::kNone);
  Node max_pool(Node x);
  // The features, and so the last layer.
  Node mean_pool(Node x);

  // A transformer starts with this. Its layers' channels are multiples of 64, and their tensors `name`.weight and
  // .bias.
  Node patch_embedding(const std::string& name, const std::string& class_token, const std::string& positions,
                       const Patches& patches);
  // `x` is the residual stream: the patch_embedding() or a residual_linear().
  Node layer_norm(Node x, const std::string& name);
  // `x` is any other layer.
  Node linear(Node x, const std::string& name, int channels);
  Node gelu_linear(Node x, const std::string& name, int channels);
  // Adds its result to the stream `skip`, after multiplying it by `scale`.gamma, if that is named.
  Node residual_linear(Node x, const std::string& name, Node skip, const std::string& scale = "");
  Node attention(Node qkv, const std::string& name);
  // The features, and so the last layer: the class token after one more LayerNorm.
  Node class_token(Node x, const std::string& norm);

  // Offers a map, or a transformer's patches as one, to methods and analyses, as Outputs::stages.
  Node mark_stage(Node x);

  std::span<const Layer> layers() const { return layers_; }
  std::span<const TensorSpec> tensors() const { return tensors_; }
  std::span<const Node> stages() const { return stages_; }
  int channels(Node x) const { return layers_.at(x).channels; }
  int feature_count() const { return layers_.back().channels; }

  bool is_transformer() const { return layers_.size() > 1 && layers_[1].is<layers::PatchEmbedding>(); }
  int patch() const { return is_transformer() ? layers_[1].reduction : 1; }
  // Throws unless whole patches cover such an image.
  void require_image_size(int height, int width) const;
  // The fewest rows that a pass with batch statistics may have: 2 if a normalised map is a single pixel.
  int fewest_rows(int image_height, int image_width) const;
  // The size of the largest map, for one image.
  int64_t largest_map(int image_height, int image_width) const;

  // Calls visit(node, layer, its kind) for each layer, in an order in which inputs come first.
  template <class Visit>
  void for_each_layer(const Visit& visit) const {
    for (Node node = 0; node < std::ssize(layers_); ++node) {
      std::visit([&](const auto& kind) { visit(node, layers_[node], kind); }, layers_[node].kind);
    }
  }

 private:
  int add_tensor(TensorSpec tensor);
  Node add_layer(Layer layer);
  // Throws unless `x` is a finished map.
  const Layer& map(Node x, const std::string& user) const;
  // Throws unless `x` is tokens, of the residual stream or not.
  enum class Tokens { stream, branch };
  const Layer& tokens(Node x, Tokens wanted, const std::string& user) const;

  FilterInit filter_init_;
  std::vector<Layer> layers_{{"images", layers::Images{}}};
  std::vector<TensorSpec> tensors_;
  std::vector<Node> stages_;
};

// One visitor from a lambda for each kind of layer.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace holdfast

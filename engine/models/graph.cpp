#include "engine/models/graph.h"

#include <cmath>

#include "kernels/attention/attention.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

constexpr Initializer kTransformerInit{Initializer::Kind::normal, 0.02f};  // as in timm

void require_whole_heads(int channels, int per_head, const std::string& user) {
  if (channels < 1 || channels % per_head != 0)
    fail(ErrorKind::internal, "{} needs a multiple of {} channels, not {}", user, per_head, channels);
}

}  // namespace

int Graph::add_tensor(TensorSpec tensor) {
  for (const TensorSpec& other : tensors_) {
    if (other.name == tensor.name) fail(ErrorKind::internal, "the backbone has two tensors named {}", tensor.name);
  }
  tensors_.push_back(std::move(tensor));
  return static_cast<int>(tensors_.size()) - 1;
}

Node Graph::add_layer(Layer layer) {
  layers_.push_back(std::move(layer));
  return static_cast<Node>(layers_.size()) - 1;
}

const Layer& Graph::map(Node x, const std::string& user) const {
  const Layer& layer = layers_.at(x);
  if (layer.is<layers::ConvNorm>() || layer.is<layers::MeanPool>()) {
    fail(ErrorKind::internal, "{} cannot take {}: a conv_norm goes into a relu, and mean_pool comes last", user,
         layer.name);
  }
  if (is_transformer()) fail(ErrorKind::internal, "{} takes a map, and a transformer has only tokens", user);
  return layer;
}

const Layer& Graph::tokens(Node x, Tokens wanted, const std::string& user) const {
  const Layer& layer = layers_.at(x);
  const bool is_stream = layer.is<layers::PatchEmbedding>() || layer.skip != Layer::kNone;
  if (!is_transformer() || x == kImages || layers_.back().is<layers::ClassToken>() ||
      is_stream != (wanted == Tokens::stream)) {
    fail(ErrorKind::internal, "{} cannot take {}: it needs the tokens of {}, before the class_token", user, layer.name,
         wanted == Tokens::stream ? "the residual stream" : "a branch");
  }
  return layer;
}

Node Graph::conv_norm(Node x, const std::string& convolution, const std::string& norm, const Filters& filters) {
  const Layer& input = map(x, convolution);
  const auto [channels, kernel, stride] = filters;
  if (channels < 1 || kernel < 1 || kernel % 2 == 0 || stride < 1 || stride > 2) {
    fail(ErrorKind::internal, "{} needs some channels, an odd kernel, and a stride of 1 or 2", convolution);
  }
  const Shape shape{channels, input.channels, kernel, kernel};
  const Initializer initializer =
      filter_init_ == FilterInit::he_normal
          ? Initializer{Initializer::Kind::normal, std::sqrt(2.0f / static_cast<float>(channels * kernel * kernel))}
          : Initializer{Initializer::Kind::uniform, 1 / std::sqrt(static_cast<float>(shape.row_size()))};
  const auto per_channel = [&](const char* name, Role role, float value) {
    return add_tensor({norm + name, {filters.channels}, role, {.scale = value}});
  };
  const layers::ConvNorm kind{add_tensor({convolution + ".weight", shape, Role::filter, initializer, x == kImages}),
                              per_channel(".weight", Role::norm, 1),
                              per_channel(".bias", Role::norm, 0),
                              per_channel(".running_mean", Role::statistic, 0),
                              per_channel(".running_var", Role::statistic, 1),
                              kernel,
                              stride};
  return add_layer({norm, kind, x, Layer::kNone, channels, input.reduction * stride});
}

Node Graph::relu(Node x, Node skip) {
  const Layer& input = layers_.at(x);
  if (!input.is<layers::ConvNorm>()) fail(ErrorKind::internal, "relu takes a conv_norm, not {}", input.name);
  if (skip != Layer::kNone &&
      (skip == kImages || channels(skip) != input.channels || layers_[skip].reduction != input.reduction)) {
    fail(ErrorKind::internal, "{} cannot be added to {}: their shapes differ", layers_[skip].name, input.name);
  }
  for (const Layer& other : layers_) {
    for (const Node used : {other.input, other.skip}) {
      if (used != Layer::kNone && (used == x || used == skip) && layers_[used].is<layers::ConvNorm>())
        fail(ErrorKind::internal, "{} goes into two relus", layers_[used].name);
    }
  }
  return add_layer({input.name + ".relu", layers::Relu{}, x, skip, input.channels, input.reduction});
}

Node Graph::max_pool(Node x) {
  const Layer& input = map(x, "max_pool");
  return add_layer({input.name + ".maxpool", layers::MaxPool{}, x, Layer::kNone, input.channels, 2 * input.reduction});
}

Node Graph::mean_pool(Node x) {
  if (stages_.empty()) mark_stage(x);
  const Layer& input = map(x, "mean_pool");
  return add_layer({"features", layers::MeanPool{}, x, Layer::kNone, input.channels, input.reduction});
}

Node Graph::patch_embedding(const std::string& name, const std::string& class_token, const std::string& positions,
                            const Patches& patches) {
  const auto [channels, side, grid] = patches;
  if (layers_.size() > 1 || side < 2 || side % 2 != 0 || grid < 1)
    fail(ErrorKind::internal, "{} must be the first layer, with an even patch and a grid", name);
  require_whole_heads(channels, kernels::kHeadSize, name);
  const Initializer as_in_pytorch{Initializer::Kind::uniform, 1 / std::sqrt(static_cast<float>(3 * side * side))};
  const layers::PatchEmbedding kind{
      add_tensor({name + ".weight", {channels, 3, side, side}, Role::filter, as_in_pytorch, /*reads_images=*/true}),
      add_tensor({name + ".bias", {channels}, Role::bias, as_in_pytorch}),
      add_tensor({class_token, {1, 1, channels}, Role::bias}),
      add_tensor({positions, {1, 1 + grid * grid, channels}, Role::bias, kTransformerInit}), side};
  return add_layer({name, kind, kImages, Layer::kNone, channels, side});
}

Node Graph::layer_norm(Node x, const std::string& name) {
  const int channels = tokens(x, Tokens::stream, name).channels;
  const layers::LayerNorm kind{add_tensor({name + ".weight", {channels}, Role::norm, {.scale = 1}}),
                               add_tensor({name + ".bias", {channels}, Role::norm})};
  return add_layer({name, kind, x, Layer::kNone, channels, patch()});
}

Node Graph::linear(Node x, const std::string& name, int channels) {
  require_whole_heads(channels, kernels::kHeadSize, name);
  const Shape shape{channels, tokens(x, Tokens::branch, name).channels};
  const layers::Linear kind{add_tensor({name + ".weight", shape, Role::filter, kTransformerInit}),
                            add_tensor({name + ".bias", {channels}, Role::bias})};
  return add_layer({name, kind, x, Layer::kNone, channels, patch()});
}

Node Graph::gelu_linear(Node x, const std::string& name, int channels) {
  const Node y = linear(x, name, channels);
  std::get<layers::Linear>(layers_[y].kind).applies_gelu = true;
  return y;
}

Node Graph::residual_linear(Node x, const std::string& name, Node skip, const std::string& scale) {
  const Node y = linear(x, name, tokens(skip, Tokens::stream, name).channels);
  layers_[y].skip = skip;
  // The scale starts at 1: from timm's 1e-5, a short run would never bring the branch in.
  if (!scale.empty())
    std::get<layers::Linear>(layers_[y].kind).scale =
        add_tensor({scale + ".gamma", {channels(y)}, Role::bias, {.scale = 1}});
  return y;
}

Node Graph::attention(Node qkv, const std::string& name) {
  const int channels = tokens(qkv, Tokens::branch, name).channels;
  require_whole_heads(channels, kernels::kProjections * kernels::kHeadSize, name);
  return add_layer({name, layers::Attention{}, qkv, Layer::kNone, channels / kernels::kProjections, patch()});
}

Node Graph::class_token(Node x, const std::string& norm) {
  if (stages_.empty()) mark_stage(x);
  const Node normalized = layer_norm(x, norm);
  std::get<layers::LayerNorm>(layers_[normalized].kind).is_last = true;
  return add_layer({"features", layers::ClassToken{}, normalized, Layer::kNone, channels(x), patch()});
}

void Graph::require_image_size(int height, int width) const {
  if (height % patch() == 0 && width % patch() == 0) return;
  const auto nearest = [&](int side) { return std::max(1, (side + patch() / 2) / patch()) * patch(); };
  fail(ErrorKind::usage,
       "--image-size is {}x{}, but this backbone needs multiples of its patch, {}; the nearest is {}x{}", width, height,
       patch(), nearest(width), nearest(height));
}

Node Graph::mark_stage(Node x) {
  is_transformer() ? tokens(x, Tokens::stream, "mark_stage") : map(x, "mark_stage");
  if (stages_.size() == kMaxStages) fail(ErrorKind::internal, "a backbone has at most {} stages", kMaxStages);
  return stages_.emplace_back(x);
}

int Graph::fewest_rows(int image_height, int image_width) const {
  const auto is_one_pixel = [&](const Layer& layer) {
    return layer.is<layers::ConvNorm>() && std::max(image_height, image_width) <= layer.reduction;
  };
  return std::any_of(layers_.begin(), layers_.end(), is_one_pixel) ? 2 : 1;
}

int64_t Graph::largest_map(int image_height, int image_width) const {
  int64_t largest = 1;
  for (const Layer& layer : layers().subspan(1)) {
    largest =
        std::max(largest, int64_t{image_height} * image_width * layer.channels / layer.reduction / layer.reduction);
  }
  return largest;
}

}  // namespace holdfast

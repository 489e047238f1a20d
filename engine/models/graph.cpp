#include "engine/models/graph.h"

#include <cmath>

#include "kernels/base/error.h"

namespace holdfast {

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

Node Graph::mark_stage(Node x) {
  map(x, "mark_stage");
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

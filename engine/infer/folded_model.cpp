#include "engine/infer/folded_model.h"

#include <sys/mman.h>

#include <utility>

#include "engine/core/executor.h"
#include "engine/models/token_layers.h"
#include "engine/models/weights.h"
#include "engine/ops/folded.h"
#include "engine/ops/image.h"
#include "engine/ops/math.h"
#include "engine/ops/transformer.h"
#include "kernels/base/error.h"
#include "kernels/gemm/dense.h"

namespace holdfast {
namespace {

int channel_multiple(const DeviceInfo& device, DType dtype) {
  return std::max(device.channel_multiple, filter_layout(device, dtype, 1, 1).strip);
}

// With zeros up to `padded` filters. A strip at a time, which stays in cache while it is rearranged.
template <class T>
void upload_filters(Device& device, const Shape& shape, const std::vector<float>& filters,
                    const kernels::FilterLayout& layout, int padded, std::byte* to) {
  constexpr int kAtOnce = kernels::FilterLayout::kCpuStrip;
  const auto out = static_cast<int>(shape[0]), in = static_cast<int>(shape[1]),
             taps = static_cast<int>(shape[2] * shape[3]);
  std::vector<T> placed(layout.at(kAtOnce));
  for (int first = 0; first < padded; first += kAtOnce) {
    const int count = std::min(kAtOnce, out - first);
    if (count < kAtOnce) placed.assign(layout.at(std::min(kAtOnce, padded - first)), T(0.0f));
    for (int k = 0; k < count; ++k) {
      const float* from = &filters[int64_t{first + k} * in * taps];
      for (int channel = 0; channel < in; channel += layout.chunk) {
        T* place = &placed[layout.at(k, 0, channel)];
        for (int c = 0; c < std::min(layout.chunk, in - channel); ++c, place += layout.strip) {
          for (int tap = 0; tap < taps; ++tap) place[tap * layout.tap_stride] = T(*from++);
        }
      }
    }
    device.copy(to + layout.at(first) * sizeof(T), placed.data(), placed.size() * sizeof(T));
    device.synchronize();
  }
}

void upload_matrix(Device& device, const Shape& shape, const std::vector<float>& values, DType dtype, std::byte* to) {
  std::vector<Bf16> narrow(dtype == DType::bf16 ? values.size() : 0);
  for (size_t i = 0; i < narrow.size(); ++i) narrow[i] = Bf16(values[i]);
  const void* from = dtype == DType::bf16 ? static_cast<const void*>(narrow.data()) : values.data();
  if (!device.info().is_gpu)
    return kernels::pack_weight(device.info().channel_multiple, from, dtype, shape.rows(), shape.row_size(), to);
  device.copy(to, from, values.size() * size_of(dtype));
  device.synchronize();
}

}  // namespace

FoldedWeights::FoldedWeights(const TensorFile& file, const Graph& graph, const layers::ConvNorm& layer) {
  const auto values = [&](int tensor) {
    return checked_floats(file, graph.tensors()[tensor].name, graph.tensors()[tensor].shape);
  };
  filters = values(layer.filters);
  bias = values(layer.bias);
  const std::vector<float> weight = values(layer.weight), mean = values(layer.running_mean),
                           variance = values(layer.running_var);
  const size_t size = filters.size() / bias.size();
  for (size_t k = 0; k < bias.size(); ++k) {
    if (variance[k] < 0)
      fail(ErrorKind::data, "{}: {} is negative", file.origin, graph.tensors()[layer.running_var].name);
    const kernels::Affine affine(kernels::moments_of(mean[k], variance[k]), weight[k], bias[k]);
    for (float& value : std::span(filters).subspan(k * size, size)) value *= affine.scale;
    bias[k] = affine.shift;
  }
}

std::vector<float> folded_positions(const TensorFile& file, const Graph& graph, int height, int width) {
  graph.require_image_size(height, width);
  const auto& layer = std::get<layers::PatchEmbedding>(graph.layers()[1].kind);
  const std::unique_ptr<Device> cpu = open_cpu({.use_onednn = false});
  Executor executor(*cpu);
  Step& step = executor.begin();
  const auto stored = [&](int index) {
    const TensorSpec& tensor = graph.tensors()[index];
    const std::vector<float> values = checked_floats(file, tensor.name, tensor.shape);
    return step.input<float>(std::ssize(values), [&](int64_t i) { return values[i]; })
        .reshape({tensor.shape[1], tensor.shape[2]});
  };
  const Tensor table =
      position_table(stored(layer.class_token), stored(layer.positions), height / layer.patch, width / layer.patch);
  assign(step.output(table.shape()), table);
  executor.submit();
  const std::span<const float> values = executor.collect();
  return {values.begin(), values.end()};
}

FoldedModel::FoldedModel(Device& device, DType dtype, const TensorFile& file, int height, int width)
    : architecture_(architecture_of(file)), graph_(architecture_.graph()), folded_(graph_.layers().size()) {
  TensorFile made{.origin = file.origin};
  if (graph_.is_transformer()) {
    const std::vector<float> table = folded_positions(file, graph_, height, width);
    const Shape shape{std::ssize(table) / graph_.feature_count(), graph_.feature_count()};
    positions_ = others_.add("position table", shape, shape, Role::bias);
    made.tensors["position table"] = HostTensor::of_floats(shape.extents(), table);
    pack_matrices(device, dtype, file);
  } else {
    fold_convolutions(device, dtype, file, made);
  }
  if (architecture_.outputs > 0) {
    const auto [weight, bias] = architecture_.head_tensors(graph_);
    require_floats(file, weight.name, weight.shape);
    const Shape padded{weight.shape[0], round_up(weight.shape[1], channel_multiple(device.info(), dtype))};
    head_weight_ = others_.add(weight.name, weight.shape, padded, weight.role);
    head_bias_ = others_.add(bias.name, bias.shape, bias.shape, bias.role);
  }
  others_.allocate(device);
  others_.load(made,
               [&](const Parameters::Entry& entry) { return checked_floats(file, entry.name, entry.saved_shape); });
}

// In small pages. A virtual machine can take 0.1 s to find 45 MB of huge ones, which then save under 3% of a
// prediction.
void FoldedModel::allocate_filters(Device& device, int64_t size, DType dtype) {
  const size_t bytes = size * size_of(dtype);
  memory_ = device.allocate(bytes, {"the network", "use a narrower model"});
  if (!device.info().is_gpu) madvise(memory_.get(), bytes, MADV_NOHUGEPAGE);
  filters_ = Buffer::borrow(device, {size}, dtype, memory_.get());
}

void FoldedModel::pack_matrices(Device& device, DType dtype, const TensorFile& file) {
  const auto& embedding = std::get<layers::PatchEmbedding>(graph_.layers()[1].kind);
  int64_t size = 0;
  for (const TensorSpec& tensor : graph_.tensors()) {
    const int index = static_cast<int>(slots_.size());
    const Shape& shape = tensor.shape;
    if (tensor.role == Role::filter) {
      slots_.push_back(
          {size, tensor.reads_images ? Shape{shape[0], shape[2], shape[3], device.info().image_channels} : shape});
      size += slots_.back().shape.size();
    } else {
      const bool is_folded = index == embedding.class_token || index == embedding.positions;
      slots_.push_back(is_folded ? Parameters::Slot{} : others_.add(tensor.name, shape, shape, tensor.role));
    }
  }
  allocate_filters(device, size, dtype);
  for (size_t i = 0; i < slots_.size(); ++i) {
    const TensorSpec& tensor = graph_.tensors()[i];
    if (tensor.role != Role::filter) continue;
    const auto& [offset, shape] = slots_[i];
    std::vector<float> values = checked_floats(file, tensor.name, tensor.shape);
    if (tensor.reads_images) {
      const std::vector<float> saved = std::exchange(values, std::vector<float>(shape.size()));
      Parameters::Entry{tensor.name, tensor.shape, {0, shape}, tensor.role}.place(saved, values);
    }
    upload_matrix(device, shape, values, dtype, filters_.memory() + offset * size_of(dtype));
  }
}

void FoldedModel::fold_convolutions(Device& device, DType dtype, const TensorFile& file, TensorFile& made) {
  const DeviceInfo& info = device.info();
  const int multiple = channel_multiple(info, dtype);
  const auto padded = [&](Node x) {
    return x == Graph::kImages ? info.image_channels : static_cast<int>(round_up(graph_.channels(x), multiple));
  };
  const auto for_each_convolution = [&](const auto& visit) {
    for (Node node = 0; node < std::ssize(folded_); ++node) {
      const Layer& layer = graph_.layers()[node];
      if (const auto* conv = std::get_if<layers::ConvNorm>(&layer.kind)) {
        visit(node, layer, *conv, filter_layout(info, dtype, padded(layer.input), conv->kernel));
      }
    }
  };

  int64_t size = 0;
  for_each_convolution(
      [&](Node node, const Layer& layer, const layers::ConvNorm&, const kernels::FilterLayout& layout) {
        folded_[node] = {{size, size + layout.at(padded(node))},
                         others_.add(layer.name, {layer.channels}, {padded(node)}, Role::bias)};
        size = folded_[node].filters.end;
      });

  const DType stored = filter_dtype(info, dtype);
  allocate_filters(device, size, stored);
  for_each_convolution(
      [&](Node node, const Layer& layer, const layers::ConvNorm& conv, const kernels::FilterLayout& layout) {
        const FoldedWeights folded(file, graph_, conv);
        with_storage_type(stored, [&]<class T>(T) {
          upload_filters<T>(device, graph_.tensors()[conv.filters].shape, folded.filters, layout, padded(node),
                            filters_.memory() + folded_[node].filters.begin * sizeof(T));
        });
        made.tensors[layer.name] = HostTensor::of_floats(Shape{layer.channels}.extents(), folded.bias);
      });
}

FoldedModel::Features FoldedModel::features(const Tensor& images) const {
  Step& step = images.step();
  const Tensor filters = step.tensor(filters_), others = others_.flat(step);
  const TokenLayers tokens{graph_, slots_, filters,
                           others, images, graph_.is_transformer() ? positions_.in(others) : Tensor()};
  std::vector<Tensor> results(folded_.size());
  const auto convolve = [&](Node node, Activation activation, const Tensor& skip) {
    const Layer& layer = graph_.layers()[node];
    const auto& conv = std::get<layers::ConvNorm>(layer.kind);
    const FoldedLayer folded{filters.part(folded_[node].filters), folded_[node].bias.in(others), conv.kernel,
                             conv.stride};
    return folded_convolution(results[layer.input], folded, activation, skip);
  };
  const auto skip_of = [&](const Layer& layer) {
    if (layer.skip == Layer::kNone) return Tensor();
    return results[layer.skip].exists() ? results[layer.skip] : convolve(layer.skip, Activation::none, {});
  };

  // A convolution waits for the Relu, and takes the sum and the ReLU with it.
  const Overloaded apply{
      [&](const Layer&, layers::Images) { return images; },
      [&](const Layer&, const layers::ConvNorm&) { return Tensor(); },
      [&](const Layer& layer, layers::Relu) { return convolve(layer.input, Activation::relu, skip_of(layer)); },
      [&](const Layer& layer, layers::MaxPool) { return max_pool(results[layer.input]); },
      [&](const Layer& layer, layers::MeanPool) { return mean_pool(results[layer.input]); },
      [&](const Layer& layer, const TokenLayer auto& kind) {
        return tokens.apply(kind, results[layer.input], skip_of(layer));
      }};
  graph_.for_each_layer([&](Node node, const Layer& layer, const auto& kind) { results[node] = apply(layer, kind); });

  Features features{results.back(), tokens.as_map(results[graph_.layers().back().input])};
  for (size_t i = 0; i < graph_.stages().size(); ++i) features.stages[i] = tokens.as_map(results[graph_.stages()[i]]);
  return features;
}

Tensor FoldedModel::logits(const Tensor& images) const {
  if (architecture_.outputs == 0) fail(ErrorKind::internal, "a network with no head has features, but no logits");
  const Tensor others = others_.flat(images.step());
  return linear(features(images).pooled, head_weight_.in(others), head_bias_.in(others));
}

}  // namespace holdfast

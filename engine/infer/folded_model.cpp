#include "engine/infer/folded_model.h"

#include <sys/mman.h>

#include "engine/models/weights.h"
#include "engine/ops/folded.h"
#include "engine/ops/image.h"
#include "engine/ops/math.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

// In small pages. A virtual machine can take 0.1 s to find 45 MB of huge ones, which then save under 3% of a
// prediction.
std::shared_ptr<std::byte> allocate_filters(Device& device, size_t bytes) {
  auto memory = device.allocate(bytes, {"the network", "use a narrower model"});
  if (!device.info().is_gpu) madvise(memory.get(), bytes, MADV_NOHUGEPAGE);
  return memory;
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

FoldedModel::FoldedModel(Device& device, DType dtype, const TensorFile& file)
    : architecture_(architecture_of(file)), graph_(architecture_.graph()), folded_(graph_.layers().size()) {
  const DeviceInfo& info = device.info();
  const int multiple = std::max(info.channel_multiple, filter_layout(info, dtype, 1, 1).strip);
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
  const auto [weight, bias] = architecture_.head_tensors(graph_);
  TensorFile others{.tensors = {{weight.name, file.at(weight.name)}, {bias.name, file.at(bias.name)}},
                    .origin = file.origin};
  require_floats(others, weight.name, weight.shape);
  head_weight_ =
      others_.add(weight.name, weight.shape, {weight.shape[0], round_up(weight.shape[1], multiple)}, weight.role);
  head_bias_ = others_.add(bias.name, bias.shape, bias.shape, bias.role);

  const DType stored = filter_dtype(info, dtype);
  memory_ = allocate_filters(device, size * size_of(stored));
  filters_ = Buffer::borrow(device, {size}, stored, memory_.get());
  for_each_convolution(
      [&](Node node, const Layer& layer, const layers::ConvNorm& conv, const kernels::FilterLayout& layout) {
        const FoldedWeights folded(file, graph_, conv);
        with_storage_type(stored, [&]<class T>(T) {
          upload_filters<T>(device, graph_.tensors()[conv.filters].shape, folded.filters, layout, padded(node),
                            filters_.memory() + folded_[node].filters.begin * sizeof(T));
        });
        others.tensors[layer.name] = HostTensor::of_floats(Shape{layer.channels}.extents(), folded.bias);
      });
  others_.allocate(device);
  others_.load(others, [](const Parameters::Entry&) { return std::vector<float>(); });
}

Tensor FoldedModel::logits(const Tensor& images) const {
  Step& step = images.step();
  const Tensor filters = step.tensor(filters_), others = others_.flat(step);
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
      [&](const Layer& layer, layers::MeanPool) { return mean_pool(results[layer.input]); }};
  graph_.for_each_layer([&](Node node, const Layer& layer, const auto& kind) { results[node] = apply(layer, kind); });
  return linear(results.back(), head_weight_.in(others), head_bias_.in(others));
}

}  // namespace holdfast

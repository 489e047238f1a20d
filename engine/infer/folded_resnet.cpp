#include "engine/infer/folded_resnet.h"

#include <sys/mman.h>

#include "engine/ops/folded.h"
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
void upload_filters(Device& device, const ConvLayer& layer, const std::vector<float>& filters,
                    const kernels::FilterLayout& layout, int padded, std::byte* to) {
  constexpr int kAtOnce = kernels::FilterLayout::kCpuStrip;
  const int taps = layer.kernel * layer.kernel;
  std::vector<T> placed(layout.at(kAtOnce));
  for (int first = 0; first < padded; first += kAtOnce) {
    const int count = std::min(kAtOnce, layer.out - first);
    if (count < kAtOnce) placed.assign(layout.at(std::min(kAtOnce, padded - first)), T(0.0f));
    for (int k = 0; k < count; ++k) {
      const float* from = &filters[int64_t{first + k} * layer.in * taps];
      for (int channel = 0; channel < layer.in; channel += layout.chunk) {
        T* place = &placed[layout.at(k, 0, channel)];
        for (int c = 0; c < std::min(layout.chunk, layer.in - channel); ++c, place += layout.strip) {
          for (int tap = 0; tap < taps; ++tap) place[tap * layout.tap_stride] = T(*from++);
        }
      }
    }
    device.copy(to + layout.at(first) * sizeof(T), placed.data(), placed.size() * sizeof(T));
    device.synchronize();
  }
}

}  // namespace

FoldedWeights::FoldedWeights(const TensorFile& file, const ConvLayer& layer)
    : filters(checked_floats(file, layer.filters, layer.filter_shape())) {
  const auto vector = [&](const char* name) { return checked_floats(file, layer.norm + name, {layer.out}); };
  const std::vector<float> weight = vector(".weight"), mean = vector(".running_mean"),
                           variance = vector(".running_var");
  bias = vector(".bias");
  const int64_t size = layer.filter_shape().row_size();
  for (int k = 0; k < layer.out; ++k) {
    if (variance[k] < 0) fail(ErrorKind::data, "{}: {}.running_var is negative", file.origin, layer.norm);
    const kernels::Affine affine(kernels::moments_of(mean[k], variance[k]), weight[k], bias[k]);
    for (float& value : std::span(filters).subspan(k * size, size)) value *= affine.scale;
    bias[k] = affine.shift;
  }
}

FoldedResNet::FoldedResNet(Device& device, DType dtype, const TensorFile& file)
    : architecture_(Architecture::of(file)) {
  const DeviceInfo& info = device.info();
  const int multiple = std::max(info.channel_multiple, filter_layout(info, dtype, 1, 1).strip);
  const std::vector<ConvLayer> layers = layers_of(architecture_);
  const auto layout_of = [&](size_t i) {
    return filter_layout(info, dtype, i == 0 ? info.image_channels : round_up(layers[i].in, multiple),
                         layers[i].kernel);
  };

  int64_t size = 0;
  for (size_t i = 0; i < layers.size(); ++i) {
    const ConvLayer& layer = layers[i];
    require_floats(file, layer.filters, layer.filter_shape());  // before memory is taken on the file's word
    const int padded = round_up(layer.out, multiple);
    const Range place{size, size + layout_of(i).at(padded)};
    layers_.push_back({place, others_.add(layer.norm, {layer.out}, {padded}), layer.kernel, layer.stride});
    size = place.end;
  }
  const int outputs = architecture_.outputs, features = layers.back().out;
  TensorFile others{.tensors = {{"fc.weight", file.at("fc.weight")}, {"fc.bias", file.at("fc.bias")}},
                    .origin = file.origin};
  require_floats(others, "fc.weight", {outputs, features});
  head_weight_ = others_.add("fc.weight", {outputs, features}, {outputs, round_up(features, multiple)});
  head_bias_ = others_.add("fc.bias", {outputs}, {outputs});

  const DType stored = filter_dtype(info, dtype);
  memory_ = allocate_filters(device, size * size_of(stored));
  filters_ = Buffer::borrow(device, {size}, stored, memory_.get());
  for (size_t i = 0; i < layers.size(); ++i) {
    const FoldedWeights folded(file, layers[i]);
    with_storage_type(stored, [&]<class T>(T) {
      upload_filters<T>(device, layers[i], folded.filters, layout_of(i), round_up(layers[i].out, multiple),
                        filters_.memory() + layers_[i].filters.begin * sizeof(T));
    });
    others.tensors[layers[i].norm] = HostTensor::of_floats(Shape{layers[i].out}.extents(), folded.bias);
  }
  others_.allocate(device);
  others_.load(others, [](const Parameters::Entry&) { return std::vector<float>(); });
}

Tensor FoldedResNet::logits(const Tensor& images) const {
  Step& step = images.step();
  const Tensor filters = step.tensor(filters_), others = others_.flat(step);
  // A convolution waits to learn whether it can take the sum and the ReLU with it.
  struct Term {
    Tensor x;
    const Layer* layer = nullptr;
  };
  const auto apply = [&](const Term& term, Activation activation, const Tensor& skip) {
    const Layer& layer = *term.layer;
    return folded_convolution(term.x, {filters.part(layer.filters), layer.bias.in(others), layer.kernel, layer.stride},
                              activation, skip);
  };
  const auto convolve = [&](int layer, const Tensor& x) { return Term{x, &layers_[layer]}; };
  const auto rectify = [&](const Term& main, const Term& skip) {
    return apply(main, Activation::relu, skip.layer != nullptr ? apply(skip, Activation::none, {}) : skip.x);
  };
  const Tensor features = mean_pool(run_stages(architecture_.stem, images, convolve, rectify, max_pool).back());
  return linear(features, head_weight_.in(others), head_bias_.in(others));
}

}  // namespace holdfast

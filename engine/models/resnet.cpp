#include "engine/models/resnet.h"

#include <cmath>

#include "engine/models/resnet_layers.h"
#include "engine/ops/math.h"
#include "kernels/base/error.h"
#include "kernels/base/random.h"

namespace holdfast {
namespace {

constexpr int kMaxPasses = kernels::Groups::kMaxRuns;

// PyTorch's defaults for each layer, except that torchvision gives the ImageNet network He's normal filters.
std::vector<float> random_values(const Parameters::Entry& entry, const Architecture& architecture, uint64_t seed) {
  const Shape& shape = entry.saved_shape;
  const bool is_head = entry.name.starts_with("fc");
  const bool starts_at_one = entry.name.ends_with(".weight") || entry.name.ends_with(".running_var");
  std::vector<float> values(shape.size(), starts_at_one ? 1 : 0);
  if (!is_head && shape.rank() == 1) return values;

  Random random(seed, entry.name);
  if (!is_head && architecture.stem == Stem::imagenet) {
    const float deviation = std::sqrt(2.0f / static_cast<float>(shape[0] * shape[2] * shape[3]));
    for (float& value : values) value = deviation * random.normal();
  } else {
    const float bound = 1 / std::sqrt(static_cast<float>(is_head ? 8 * architecture.width : shape.row_size()));
    for (float& value : values) value = random.uniform(-bound, bound);
  }
  return values;
}

}  // namespace

Architecture Architecture::of(const TensorFile& weights) {
  const std::vector<int64_t>& stem = weights.at("conv1.weight").shape;
  if (stem.size() != 4 || stem[0] < 1 || stem[1] != 3 || (stem[2] != 3 && stem[2] != 7)) {
    fail(ErrorKind::data, "{}: conv1.weight is not that of a ResNet for RGB images", weights.origin);
  }
  // A deeper ResNet holds every tensor of ours, and would load without a complaint.
  if (weights.find("layer1.2.conv1.weight") != nullptr) {
    fail(ErrorKind::data, "{} holds a deeper network than ResNet-18", weights.origin);
  }
  weights.at("layer4.1.conv2.weight");  // so that a tiny file cannot make us allocate a huge network
  const HostTensor* head = weights.find("fc.weight");
  return {.width = static_cast<int>(stem[0]),
          .stem = stem[2] == 3 ? Stem::small : Stem::imagenet,
          .outputs =
              head != nullptr && !head->bytes.empty() && !head->shape.empty() ? static_cast<int>(head->shape[0]) : 0};
}

int Architecture::fewest_rows(int image_height, int image_width) const {
  return std::max(image_height, image_width) <= (stem == Stem::small ? 8 : 32) ? 2 : 1;
}

std::vector<ConvLayer> layers_of(const Architecture& architecture) {
  const bool small = architecture.stem == Stem::small;
  std::vector<ConvLayer> layers{{"conv1.weight", "bn1", 3, architecture.width, small ? 3 : 7, small ? 1 : 2}};
  for (int block = 0; block < kResNetBlocks; ++block) {
    const std::string name = fmt::format("layer{}.{}.", block / 2 + 1, block % 2);
    const int stride = halves_the_map(block) ? 2 : 1, in = layers.back().out, out = stride * in;
    layers.push_back({name + "conv1.weight", name + "bn1", in, out, 3, stride});
    layers.push_back({name + "conv2.weight", name + "bn2", out, out, 3, 1});
    if (halves_the_map(block)) layers.push_back({name + "downsample.0.weight", name + "downsample.1", in, out, 1, 2});
  }
  return layers;
}

Outputs Outputs::slice(Range rows) const {
  Outputs part{z1.slice(rows), z2.slice(rows), features.slice(rows), stages};
  for (Tensor& stage : part.stages) stage = stage.slice(rows);
  return part;
}

ResNet::ResNet(Device& device, const Architecture& architecture) : device_(&device), architecture_(architecture) {
  const auto padded = [&](int64_t channels) { return round_up(channels, device.info().channel_multiple); };
  const std::vector<ConvLayer> layers = layers_of(architecture);
  for (const ConvLayer& layer : layers) {
    const int64_t in = layers_.empty() ? device.info().image_channels : padded(layer.in);
    const Shape placed{padded(layer.out), layer.kernel, layer.kernel, in};
    layers_.push_back(
        {.filters = parameters_.add(layer.filters, layer.filter_shape(), placed), .stride = layer.stride});
  }
  filters_size_ = parameters_.size();

  for (size_t i = 0; i < layers.size(); ++i) {
    const std::string& name = layers[i].norm;
    const int64_t count = layers[i].out;
    layers_[i].weight = parameters_.add(name + ".weight", {count}, {padded(count)});
    layers_[i].bias = parameters_.add(name + ".bias", {count}, {padded(count)});
    layers_[i].running = {running_.add(name + ".running_mean", {count}, {padded(count)}).offset, {2, padded(count)}};
    running_.add(name + ".running_var", {count}, {padded(count)});
  }
  const int outputs = architecture.outputs, channels = layers.back().out;
  for (int head = 0; head < architecture.heads; ++head) {
    const std::string name = head == 0 ? "fc" : "fc2";
    heads_.push_back({parameters_.add(name + ".weight", {outputs, channels}, {outputs, padded(channels)}),
                      parameters_.add(name + ".bias", {outputs}, {outputs})});
  }
  parameters_.allocate(device);
  running_.allocate(device);
}

void ResNet::initialize(uint64_t seed, const TensorFile& file) {
  const auto initial = [&](const Parameters::Entry& entry) {
    const bool fresh = file.tensors.empty() || entry.name.starts_with("fc");
    return fresh ? random_values(entry, architecture_, seed) : std::vector<float>();
  };
  parameters_.load(file, initial);
  running_.load(file, initial);
}

void ResNet::copy_from(const ResNet& other) {
  parameters_.copy_from(other.parameters_);
  running_.copy_from(other.running_);
}

ResNet ResNet::clone() const {
  ResNet copy(*device_, architecture_);
  copy.copy_from(*this);
  return copy;
}

TensorFile ResNet::save() const {
  TensorFile file;
  parameters_.save(file);
  running_.save(file);
  return file;
}

Tensor ResNet::encoder_and_first_head(Step& step) const {
  return parameters(step).part({0, heads_[0].bias.offset + heads_[0].bias.shape.size()});
}

void ResNet::forward_into(std::span<Outputs> outputs, Statistics statistics, std::span<const Pass> passes) const {
  std::array<Tensor, kMaxPasses> images;
  kernels::Groups groups{};
  bool fits = passes.size() <= images.size();
  for (size_t i = 0; fits && i < passes.size(); ++i) {
    images[i] = passes[i].images;
    for (int64_t left = images[i].rows(); left > 0; left -= passes[i].chunk_rows) {
      fits = fits && groups.append(static_cast<int>(std::min(left, passes[i].chunk_rows)));
    }
  }
  if (!fits || groups.count() == 0)
    fail(ErrorKind::internal, "one forward call takes 1 to {} sizes of pass", kMaxPasses);

  const Outputs all = run_layers(statistics, groups, concat(std::span(images).first(passes.size())));
  int64_t row = 0;
  for (size_t i = 0; i < passes.size(); row += images[i++].rows())
    outputs[i] = all.slice({row, row + images[i].rows()});
}

Outputs ResNet::run_layers(Statistics statistics, const kernels::Groups& groups, const Tensor& images) const {
  Step& step = images.step();
  const Tensor weights = parameters(step), running = running_statistics(step);
  const Tensor filters = cast(weights.part({0, filters_size_}), filter_dtype(step.device(), images.dtype()));
  const auto convolve = [&](int index, const Tensor& x) {
    const ConvNorm& layer = layers_[index];
    return Normalized{convolution(x, layer.filters.in(filters), layer.stride), layer.weight.in(weights),
                      layer.bias.in(weights), layer.running.in(running)};
  };
  const auto rectify = [&](const Normalized& main, const Normalized& skip) {
    return batch_norm_relu(statistics, groups, main, skip);
  };

  Outputs outputs{.stages = run_stages(architecture_.stem, images, convolve, rectify, max_pool)};
  outputs.features = mean_pool(outputs.stages.back());
  const auto logits = [&](const Head& head) {
    return linear(outputs.features, head.weight.in(weights), head.bias.in(weights));
  };
  outputs.z1 = logits(heads_[0]);
  if (heads_.size() > 1) outputs.z2 = logits(heads_[1]);
  return outputs;
}

}  // namespace holdfast

#include "engine/models/model.h"

#include "engine/models/token_layers.h"
#include "engine/models/weights.h"
#include "engine/ops/math.h"
#include "kernels/base/error.h"
#include "kernels/base/random.h"

namespace holdfast {
namespace {

constexpr int kMaxPasses = kernels::Groups::kMaxRuns;

std::vector<float> initial_values(const TensorSpec& tensor, uint64_t seed) {
  const auto [kind, scale] = tensor.initializer;
  std::vector<float> values(tensor.shape.size(), scale);
  if (kind == Initializer::Kind::constant) return values;
  Random random(seed, tensor.name);
  for (float& value : values) {
    value = kind == Initializer::Kind::normal ? scale * random.normal() : random.uniform(-scale, scale);
  }
  return values;
}

Shape shape_on(const DeviceInfo& device, const TensorSpec& tensor) {
  const Shape& shape = tensor.shape;
  const auto padded = [&](int64_t channels) { return round_up(channels, device.channel_multiple); };
  const int64_t rows = is_of_head(tensor.role) ? shape[0] : padded(shape[0]);
  if (shape.rank() == 1) return {rows};
  if (shape.rank() == 3) return shape;  // tokens
  const int64_t inputs = tensor.reads_images ? device.image_channels : padded(shape[1]);
  return shape.rank() == 2 ? Shape{rows, inputs} : Shape{rows, shape[2], shape[3], inputs};
}

}  // namespace

Outputs Outputs::slice(Range rows) const {
  Outputs part{z1.slice(rows), z2.slice(rows), features.slice(rows), stages};
  for (Tensor& stage : part.stages) stage = stage.slice(rows);
  return part;
}

Model::Model(Device& device, const Architecture& architecture)
    : device_(&device),
      architecture_(architecture),
      graph_(architecture.graph()),
      slots_(graph_.tensors().size()),
      results_(graph_.layers().size()) {
  const auto add = [&](const TensorSpec& tensor) {
    Parameters& table = tensor.role == Role::statistic ? running_ : parameters_;
    return table.add(tensor.name, tensor.shape, shape_on(device.info(), tensor), tensor.role);
  };
  // Tensors of one role lie together, so that one cast serves all filters.
  for (const Role role : {Role::filter, Role::norm, Role::bias, Role::statistic}) {
    for (size_t i = 0; i < slots_.size(); ++i) {
      if (graph_.tensors()[i].role == role) slots_[i] = add(graph_.tensors()[i]);
    }
  }
  for (int head = 0; head < architecture.heads; ++head) {
    const auto [weight, bias] = architecture.head_tensors(graph_, head);
    heads_.push_back({add(weight), add(bias)});
  }
  parameters_.allocate(device);
  running_.allocate(device);
}

void Model::initialize(uint64_t seed, const TensorFile& file) {
  std::map<std::string, TensorSpec> may_be_new;
  for (const TensorSpec& tensor : graph_.tensors()) {
    if (file.tensors.empty()) may_be_new.emplace(tensor.name, tensor);
  }
  for (int head = 0; head < architecture_.heads; ++head) {
    for (const TensorSpec& tensor : architecture_.head_tensors(graph_, head)) may_be_new.emplace(tensor.name, tensor);
  }
  const auto initial = [&](const Parameters::Entry& entry) {
    return may_be_new.contains(entry.name) ? initial_values(may_be_new.at(entry.name), seed) : std::vector<float>();
  };
  parameters_.load(file, initial);
  running_.load(file, initial);
}

void Model::copy_head_rows(const TensorFile& heads, std::span<const int> source_rows) {
  const int64_t rows = heads.at(architecture_.head_tensors(graph_)[0].name).shape[0];
  std::vector<float> flat = parameters_.buffer().download<float>();
  for (const Parameters::Entry& entry : parameters_.entries()) {
    if (heads.find(entry.name) == nullptr) continue;
    const std::vector<float> source = checked_floats(heads, entry.name, entry.saved_shape.with_rows(rows));
    std::vector<float> values = entry.take(flat).floats();
    const int64_t size = entry.saved_shape.row_size();
    for (int64_t row = 0; row < std::ssize(source_rows); ++row) {
      if (source_rows[row] != kNewRow) std::copy_n(&source[source_rows[row] * size], size, &values[row * size]);
    }
    entry.place(values, flat);
  }
  parameters_.buffer().upload(std::as_bytes(std::span(flat)));
}

void Model::copy_from(const Model& other) {
  parameters_.copy_from(other.parameters_);
  running_.copy_from(other.running_);
}

Model Model::clone() const {
  Model copy(*device_, architecture_);
  copy.copy_from(*this);
  return copy;
}

TensorFile Model::save() const {
  TensorFile file;
  parameters_.save(file);
  running_.save(file);
  name_architecture(file, architecture_);
  return file;
}

Tensor Model::encoder_and_first_head(Step& step) const {
  return parameters(step).part({0, heads_[0].bias.offset + heads_[0].bias.shape.size()});
}

void Model::forward_into(std::span<Outputs> outputs, Statistics statistics, std::span<const Pass> passes) const {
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

Outputs Model::run_layers(Statistics statistics, const kernels::Groups& groups, const Tensor& images) const {
  Step& step = images.step();
  const Tensor weights = parameters(step), running = running_statistics(step);
  const Tensor filters =
      cast(weights.part(parameters_.range_of(Role::filter)), filter_dtype(step.device(), graph_, images.dtype()));
  const TokenLayers tokens{graph_, slots_, filters, weights, images};

  // A convolution's BatchNorm waits for the Relu, which does both in one kernel.
  const auto input = [&](const Layer& layer) { return results_[layer.input].x; };
  const Overloaded apply{[&](const Layer&, layers::Images) { return Normalized{images}; },
                         [&](const Layer& layer, const layers::ConvNorm& conv) {
                           const Parameters::Slot& mean = slots_[conv.running_mean];  // the variance follows it
                           return Normalized{convolution(input(layer), slots_[conv.filters].in(filters), conv.stride),
                                             slots_[conv.weight].in(weights), slots_[conv.bias].in(weights),
                                             running.part(mean.offset, {2, mean.shape[0]})};
                         },
                         [&](const Layer& layer, layers::Relu) {
                           const Normalized skip = layer.skip != Layer::kNone ? results_[layer.skip] : Normalized{};
                           return Normalized{batch_norm_relu(statistics, groups, results_[layer.input], skip)};
                         },
                         [&](const Layer& layer, layers::MaxPool) { return Normalized{max_pool(input(layer))}; },
                         [&](const Layer& layer, layers::MeanPool) { return Normalized{mean_pool(input(layer))}; },
                         [&](const Layer& layer, const TokenLayer auto& kind) {
                           const Tensor skip = layer.skip != Layer::kNone ? results_[layer.skip].x : Tensor();
                           return Normalized{tokens.apply(kind, input(layer), skip)};
                         }};
  graph_.for_each_layer([&](Node node, const Layer& layer, const auto& kind) { results_[node] = apply(layer, kind); });

  Outputs outputs{.features = results_.back().x};
  for (size_t i = 0; i < graph_.stages().size(); ++i) outputs.stages[i] = tokens.as_map(results_[graph_.stages()[i]].x);
  const auto logits = [&](const Head& head) {
    return linear(outputs.features, head.weight.in(weights), head.bias.in(weights));
  };
  outputs.z1 = logits(heads_[0]);
  if (heads_.size() > 1) outputs.z2 = logits(heads_[1]);
  return outputs;
}

}  // namespace holdfast

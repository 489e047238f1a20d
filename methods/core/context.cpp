#include "methods/core/context.h"

#include <utility>

#include "kernels/base/error.h"

namespace holdfast {

namespace {

void copy_head_rows(const TensorFile& heads, std::span<const int> source_rows, Parameters& parameters) {
  std::vector<float> flat = parameters.buffer().download<float>();
  for (const Parameters::Entry& entry : parameters.entries()) {
    const HostTensor* head = heads.find(entry.name);
    if (head == nullptr) continue;
    const Shape shape = entry.saved_shape.with_rows(heads.at("fc.weight").shape[0]);
    const std::vector<float> source = checked_floats(heads, entry.name, shape);
    std::vector<float> values = entry.take(flat).floats();
    const int64_t size = shape.row_size();
    for (int64_t row = 0; row < std::ssize(source_rows); ++row) {
      if (source_rows[row] != ModelConfig::kNewRow)
        std::copy_n(&source[source_rows[row] * size], size, &values[row * size]);
    }
    entry.place(values, flat);
  }
  parameters.buffer().upload(std::as_bytes(std::span(flat)));
}

}  // namespace

Context::Context(Runtime& runtime, const Dataset& data, ModelConfig model_config, Notice notice)
    : runtime_(runtime),
      data_(data),
      model_config_(std::move(model_config)),
      notice_(std::move(notice)),
      images_(runtime.device(), data, model_config_.placement),
      pipeline_(data.size, model_config_.normalize, runtime.dtype()) {
  purposes_used_.reserve(32);
}

void Context::move_to(const Position& position) {
  position_ = position;
  purposes_used_.clear();
}

Step& Context::begin_closing_step() {
  move_to({position_.domain, Position::kDomainEnd, position_.batch + 1, position_.steps});
  return executor().begin();
}

void Context::visit_state(State& state) {
  state.number("position/domain", position_.domain, {0, std::ssize(data_.domains)});
  state.number("position/epoch", position_.epoch, {Position::kDomainEnd, INT32_MAX});
  state.number("position/batch", position_.batch, {0, INT32_MAX});
  state.number("position/steps", position_.steps);
  state.number("outputs_taught", teacher_outputs_, {1, outputs() + 1});
}

ResNet Context::make_network(int heads) const {
  Architecture architecture = model_config_.architecture;
  architecture.heads = heads;
  ResNet network(device(), architecture);
  network.initialize(model_config_.seed, model_config_.weights);
  if (!model_config_.head_rows.empty())
    copy_head_rows(model_config_.heads, model_config_.head_rows, network.weight_table());
  return network;
}

Random Context::random(std::string_view purpose, std::string_view detail) {
  const uint64_t key = hash_text(purpose) + 31 * hash_text(detail);
  if (std::find(purposes_used_.begin(), purposes_used_.end(), key) != purposes_used_.end()) {
    fail(ErrorKind::internal, "one step drew twice for '{} {}'; give each draw its own name", purpose, detail);
  }
  purposes_used_.push_back(key);
  return {model_config_.seed ^ hash_text(detail), purpose, {position_.domain, position_.epoch, position_.batch}};
}

void Context::augment_into(std::span<Tensor> images, const ImagePipeline& pipeline,
                           std::span<const Batch* const> batches) {
  int64_t rows = 0;
  for (const Batch* batch : batches) rows += batch->size();
  const Tensor all = pipeline.allocate(batches[0]->rows.step(), rows);
  rows = 0;
  for (size_t i = 0; i < batches.size(); rows += batches[i++]->size()) {
    images[i] = all.slice({rows, rows + batches[i]->size()});
    pipeline.write(images[i], *batches[i], model_config_.augmentation, random("augment", batches[i]->name));
  }
}

std::vector<int32_t> Context::shuffled_rows() {
  std::vector<int32_t> rows = data_.domains[position_.domain].train;
  random("shuffle").shuffle(std::span(rows));
  return rows;
}

int64_t Context::usable_rows(int64_t rows, int64_t pass_rows) {
  const bool ends_alone = rows > 0 && (rows - 1) % pass_rows == 0;
  if (!ends_alone || model_config_.architecture.fewest_rows(data_.size.height, data_.size.width) == 1) return rows;
  if (!std::exchange(told_of_dropping_, true)) {
    notice("a pass of one image is left out, since at this image size BatchNorm would see one value per channel");
  }
  return pass_rows == 1 ? 0 : rows - 1;
}

}  // namespace holdfast

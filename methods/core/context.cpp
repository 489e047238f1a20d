#include "methods/core/context.h"

#include <utility>

#include "engine/ops/math.h"
#include "kernels/base/error.h"

namespace holdfast {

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
  flush_prints();
  position_ = position;
  purposes_used_.clear();
}

Step& Context::begin_closing_step() {
  move_to({position_.task, Position::kTaskEnd, position_.batch + 1, position_.steps});
  return executor().begin();
}

void Context::visit_state(State& state) {
  state.number("position/domain", position_.task, {0, std::ssize(data_.domains)});
  state.number("position/epoch", position_.epoch, {Position::kTaskEnd, INT32_MAX});
  state.number("position/batch", position_.batch, {0, INT32_MAX});
  state.number("position/steps", position_.steps);
  state.number("outputs_taught", teacher_outputs_, {1, outputs() + 1});
}

Model Context::make_network(int heads) const {
  Architecture architecture = model_config_.architecture;
  architecture.heads = heads;
  Model network(device(), architecture);
  network.initialize(model_config_.seed, model_config_.weights);
  if (!model_config_.head_rows.empty()) network.copy_head_rows(model_config_.heads, model_config_.head_rows);
  return network;
}

Random Context::random(std::string_view purpose, std::string_view detail) {
  const uint64_t key = hash_text(purpose) + 31 * hash_text(detail);
  if (std::find(purposes_used_.begin(), purposes_used_.end(), key) != purposes_used_.end()) {
    fail(ErrorKind::internal, "one step drew twice for '{} {}'; give each draw its own name", purpose, detail);
  }
  purposes_used_.push_back(key);
  return {model_config_.seed ^ hash_text(detail), purpose, {position_.task, position_.epoch, position_.batch}};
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
  std::vector<int32_t> rows = task().train;
  random("shuffle").shuffle(std::span(rows));
  return rows;
}

int64_t Context::usable_rows(int64_t rows, int64_t pass_rows) {
  const bool ends_alone = rows > 0 && (rows - 1) % pass_rows == 0;
  if (!ends_alone || fewest_rows_ == 1) return rows;
  if (!std::exchange(told_of_dropping_, true)) {
    notice("a pass of one image is left out, since at this image size BatchNorm would see one value per channel");
  }
  return pass_rows == 1 ? 0 : rows - 1;
}

void Context::print(const std::string& name, const Tensor& tensor) {
  std::string title = fmt::format("{} {}", name, tensor.shape().to_string());
  while (std::find(pending_prints_.begin(), pending_prints_.end(), title) != pending_prints_.end()) title += " again";
  const bool is_float = tensor.dtype() == DType::f32 || tensor.dtype() == DType::bf16;
  if (!is_float) tensor.require_dtype("print", DType::i32);
  if (tensor.size() > 0) {
    Buffer& buffer = print_buffers_[title];
    if (!buffer.exists()) {
      buffer = Buffer(device(), {tensor.size()}, is_float ? DType::f32 : DType::i32, {"print", "print a part of it"});
    }
    Step& step = tensor.step();
    const Tensor values = (is_float ? cast(tensor.detach(), DType::f32) : tensor).reshape({1, tensor.size()});
    put_rows(step.tensor(buffer).reshape(values.shape()), step.input<int32_t>(1, [](int64_t) { return 0; }), values);
  }
  pending_prints_.push_back(std::move(title));
}

void Context::flush_prints() {
  constexpr size_t kMostValues = 100;
  for (const std::string& title : pending_prints_) {
    const auto show = [&](const auto& values) {
      notice(fmt::format("step {}: {}: {}{}", position_.steps, title,
                         fmt::join(std::span(values).first(std::min(values.size(), kMostValues)), " "),
                         values.size() > kMostValues ? " ..." : ""));
    };
    const Buffer& buffer = print_buffers_[title];
    if (!buffer.exists()) {
      show(std::vector<float>());
    } else {
      buffer.dtype() == DType::f32 ? show(buffer.download<float>()) : show(buffer.download<int32_t>());
    }
  }
  pending_prints_.clear();
}

}  // namespace holdfast

// What a method works in: the device, the data, where training has got to, and the random numbers that belong there.
#pragma once

#include "data/loader/image_pipeline.h"
#include "engine/core/runtime.h"
#include "engine/models/model.h"
#include "methods/core/state.h"
#include "methods/core/target.h"

namespace holdfast {

class ReplaySlots;

// How the network starts, and how images reach it.
struct ModelConfig {
  Architecture architecture;
  TensorFile weights;  // empty for random ones
  // Heads for other classes, and for each output the row of them that it starts from, or Model::kNewRow. Or both are
  // empty.
  TensorFile heads;
  std::vector<int> head_rows;
  uint64_t seed = 0;
  Augmentation augmentation = Augmentation::crop_flip;
  Normalize normalize = Normalize::none;
  ImageStore::Placement placement = ImageStore::Placement::automatic;
  bool balances_memory = false;  // a BalancedSelection chooses its images
};

struct Position {
  static constexpr int kTaskEnd = -1;  // the `epoch` of the work after a task's last step

  int task = 0;
  int epoch = 0;      // an index into the method's schedule
  int batch = 0;      // within the epoch
  int64_t steps = 0;  // taken before this one, in the whole run
  int update = 0;     // which of this batch's optimiser steps
};

class Context {
 public:
  using Notice = std::function<void(const std::string&)>;

  // `runtime` and `data` must outlive it.
  Context(Runtime& runtime, const Dataset& data, ModelConfig model_config, Notice notice);

  Executor& executor() const { return runtime_.executor(); }
  Device& device() const { return runtime_.device(); }
  const Dataset& data() const { return data_; }
  const ImageStore& images() const { return images_; }
  const ImagePipeline& pipeline() const { return pipeline_; }
  const Position& position() const { return position_; }
  void move_to(const Position& position);
  // The one being learnt or, between two, the last.
  const Domain& task() const { return data_.domains[position_.task]; }
  // The classes that the tasks so far have brought are the first so many. Without --tasks, that is all of them.
  int64_t known_classes() const { return task().classes.empty() ? std::ssize(data_.classes) : task().classes.end; }
  // Begins one of the steps that Method::end_task() takes, with random numbers of its own.
  Step& begin_closing_step();

  // The method's replay memory, if it has one.
  const ReplaySlots* memory() const { return memory_; }
  void set_memory(const ReplaySlots& memory) { memory_ = &memory; }
  bool balances_memory() const { return model_config_.balances_memory; }
  void visit_state(State& state);

  int outputs() const { return model_config_.architecture.outputs; }
  // The logits of a network that is kept from the last task's end. It knows only the classes learnt by then.
  Target teacher_target(const Tensor& z) const {
    const int64_t known = task().classes.empty() ? teacher_outputs_ : task().classes.begin;
    return {z, [known](int64_t /*row*/) { return known; }};
  }
  // Those of an average, which keeps up with the network. It lacks only outputs that were added for this task.
  Target average_target(const Tensor& z) const {
    return {z, [this](int64_t /*row*/) { return teacher_outputs_; }};
  }
  void update_teacher_outputs() { teacher_outputs_ = outputs(); }

  // With the run's initial weights.
  Model make_network(int heads) const;

  // The stream for this purpose at this position. Asking twice would repeat it, and is an error.
  Random random(std::string_view purpose, std::string_view detail = {});
  // The batches, freshly augmented and side by side, so that the network can take them as one.
  template <class... Batches>
  std::array<Tensor, sizeof...(Batches)> augment(const Batches&... batches) {
    return augment_with(pipeline_, batches...);
  }
  template <class... Batches>
  std::array<Tensor, sizeof...(Batches)> augment_with(const ImagePipeline& pipeline, const Batches&... batches) {
    std::array<Tensor, sizeof...(Batches)> images;
    augment_into(images, pipeline, std::array{static_cast<const Batch*>(&batches)...});
    return images;
  }
  // The current task's training images.
  std::vector<int32_t> shuffled_rows();

  // How many of `rows` images can be trained on in passes of `pass_rows`. A last pass of one image is dropped, with
  // a notice, where it would leave BatchNorm a single value per channel.
  int64_t usable_rows(int64_t rows, int64_t pass_rows);
  void notice(const std::string& text) const { notice_(text); }
  // For debugging: once this step has run, the tensor's values come as a notice. That waits for the device.
  void print(const std::string& name, const Tensor& tensor);
  void flush_prints();

 private:
  void augment_into(std::span<Tensor> images, const ImagePipeline& pipeline, std::span<const Batch* const> batches);

  Runtime& runtime_;
  const Dataset& data_;
  ModelConfig model_config_;
  Notice notice_;
  ImageStore images_;
  ImagePipeline pipeline_;
  Position position_;
  int teacher_outputs_ = outputs();
  const ReplaySlots* memory_ = nullptr;
  std::vector<uint64_t> purposes_used_;
  int fewest_rows_ = model_config_.architecture.graph().fewest_rows(data_.size.height, data_.size.width);
  bool told_of_dropping_ = false;
  std::map<std::string, Buffer> print_buffers_;  // by title. They are kept, since Programs point into them
  std::vector<std::string> pending_prints_;
};

}  // namespace holdfast

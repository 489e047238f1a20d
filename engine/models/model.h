// A backbone and one or two linear heads, with their parameters on a device.
#pragma once

#include "engine/models/backbone.h"
#include "engine/ops/image.h"

namespace holdfast {

// The images of one forward pass or, with `chunk_rows`, of consecutive passes of that many.
struct Pass {
  Tensor images;
  int64_t chunk_rows;

  Pass(const Tensor& all, int64_t rows_per_pass = 0)  // NOLINT(google-explicit-constructor)
      : images(all), chunk_rows(rows_per_pass > 0 ? rows_per_pass : all.rows()) {}
};

struct Outputs {
  Tensor z1, z2;                                 // the heads' logits; z2 is absent with one head
  Tensor features;                               // what the heads see, with any padding channels
  std::array<Tensor, Graph::kMaxStages> stages;  // absent after the backbone's last

  Outputs slice(Range rows) const;
};

class Model {
 public:
  static constexpr int kNewRow = -1;

  Model(Device& device, const Architecture& architecture);

  const Architecture& architecture() const { return architecture_; }
  const Graph& graph() const { return graph_; }

  // Takes the weights from `file`. A head that it lacks starts at random, and so does everything if it is empty.
  void initialize(uint64_t seed, const TensorFile& file = {});
  // Output i of each head that `heads` has takes the row source_rows[i] from there, unless that is kNewRow.
  void copy_head_rows(const TensorFile& heads, std::span<const int> source_rows);
  void copy_from(const Model& other);
  Model clone() const;
  // Its metadata names the architecture.
  TensorFile save() const;

  // One Outputs per pass. Each layer runs once over all the rows, but BatchNorm keeps the passes apart, so this equals
  // a call per pass in argument order. A pass may have no rows, as long as one has some.
  template <class... Passes>
  std::array<Outputs, sizeof...(Passes)> forward(Statistics statistics, const Passes&... passes) const {
    std::array<Outputs, sizeof...(Passes)> outputs;
    forward_into(outputs, statistics, std::array{Pass(passes)...});
    return outputs;
  }

  // Views to differentiate by. They are nested or adjacent ranges of one buffer: [encoder, head 1, head 2].
  Tensor parameters(Step& step) const { return parameters_.flat(step); }
  Tensor encoder(Step& step) const { return parameters(step).part({0, heads_[0].weight.offset}); }
  Tensor heads(Step& step) const { return parameters(step).part({heads_[0].weight.offset, parameters_.size()}); }
  Tensor encoder_and_first_head(Step& step) const;
  Tensor running_statistics(Step& step) const { return running_.flat(step); }

  // For optimisers, and for checkpoints, which hold every value by name.
  const Parameters& weight_table() const { return parameters_; }
  Parameters& weight_table() { return parameters_; }
  Parameters& statistics_table() { return running_; }

  int64_t feature_count() const { return heads_[0].weight.shape[1]; }  // with any padding
  int64_t flat_size() const { return parameters_.size(); }
  int64_t parameter_count() const { return parameters_.count(); }

 private:
  struct Head {
    Parameters::Slot weight, bias;
  };

  void forward_into(std::span<Outputs> outputs, Statistics statistics, std::span<const Pass> passes) const;
  Outputs run_layers(Statistics statistics, const kernels::Groups& groups, const Tensor& images) const;

  Device* device_;
  Architecture architecture_;
  Graph graph_;
  Parameters parameters_, running_;
  std::vector<Parameters::Slot> slots_;  // of the graph's tensors
  std::vector<Head> heads_;
  mutable std::vector<Normalized> results_;  // of the graph's layers; kept here so that a step allocates nothing
};

}  // namespace holdfast

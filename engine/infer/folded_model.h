// A trained Model for prediction alone: each BatchNorm's running statistics are folded into its filters and a bias,
// and filters and position embeddings are brought once into the form that the kernels read.
#pragma once

#include "engine/models/backbone.h"

namespace holdfast {

// In PyTorch's layout.
struct FoldedWeights {
  std::vector<float> filters, bias;

  FoldedWeights(const TensorFile& file, const Graph& graph, const layers::ConvNorm& layer);
};

// The position_table() of a transformer's first layer, for images of this size.
std::vector<float> folded_positions(const TensorFile& file, const Graph& graph, int height, int width);

// Steps only read it, so on the CPU those of any number of devices may use it at once.
class FoldedModel {
 public:
  // What a step does not use costs nothing.
  struct Features {
    Tensor pooled;    // what the head sees: the mean of the last map, or the class token
    Tensor last_map;  // a transformer's is its patches, after the same LayerNorm as that token
    std::array<Tensor, Graph::kMaxStages> stages;
  };

  // For images of this dtype and size, with the file's first head, if it has one.
  FoldedModel(Device& device, DType dtype, const TensorFile& file, int height, int width);

  const Architecture& architecture() const { return architecture_; }
  const Graph& graph() const { return graph_; }
  Features features(const Tensor& images) const;
  Tensor logits(const Tensor& images) const;

 private:
  struct Folded {
    Range filters;
    Parameters::Slot bias;
  };

  void allocate_filters(Device& device, int64_t size, DType dtype);
  // Each lays out and uploads the filters, and adds the rest to others_. `made` gets the values that are not the
  // file's.
  void fold_convolutions(Device& device, DType dtype, const TensorFile& file, TensorFile& made);
  void pack_matrices(Device& device, DType dtype, const TensorFile& file);

  Architecture architecture_;
  Graph graph_;
  std::vector<Folded> folded_;           // for each layer that is a ConvNorm
  std::vector<Parameters::Slot> slots_;  // of a transformer's tensors
  std::shared_ptr<std::byte> memory_;
  Buffer filters_;     // in that memory
  Parameters others_;  // all but the filters
  Parameters::Slot positions_, head_weight_, head_bias_;
};

}  // namespace holdfast

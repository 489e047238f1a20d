// A trained Model for prediction alone: each BatchNorm's running statistics are folded into its filters and a bias.
#pragma once

#include "engine/models/backbone.h"

namespace holdfast {

// In PyTorch's layout.
struct FoldedWeights {
  std::vector<float> filters, bias;

  FoldedWeights(const TensorFile& file, const Graph& graph, const layers::ConvNorm& layer);
};

// Steps only read it, so on the CPU those of any number of devices may use it at once.
class FoldedModel {
 public:
  // For images of this dtype, with the file's first head.
  FoldedModel(Device& device, DType dtype, const TensorFile& file);

  const Architecture& architecture() const { return architecture_; }
  const Graph& graph() const { return graph_; }
  Tensor logits(const Tensor& images) const;

 private:
  struct Folded {
    Range filters;
    Parameters::Slot bias;
  };

  Architecture architecture_;
  Graph graph_;
  std::vector<Folded> folded_;  // for each layer that is a ConvNorm
  std::shared_ptr<std::byte> memory_;
  Buffer filters_;     // in that memory
  Parameters others_;  // the biases and the head
  Parameters::Slot head_weight_, head_bias_;
};

}  // namespace holdfast

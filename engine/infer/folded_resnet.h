// A trained ResNet for prediction alone: each BatchNorm's running statistics are folded into its filters and a bias.
#pragma once

#include "engine/models/resnet_layers.h"

namespace holdfast {

// In torchvision's layout.
struct FoldedWeights {
  std::vector<float> filters, bias;

  FoldedWeights(const TensorFile& file, const ConvLayer& layer);
};

// Steps only read it, so on the CPU those of any number of devices may use it at once.
class FoldedResNet {
 public:
  // For images of this dtype, with the file's `fc` as the head.
  FoldedResNet(Device& device, DType dtype, const TensorFile& file);

  const Architecture& architecture() const { return architecture_; }
  Tensor logits(const Tensor& images) const;

 private:
  struct Layer {
    Range filters;
    Parameters::Slot bias;
    int kernel, stride;
  };

  Architecture architecture_;
  std::vector<Layer> layers_;
  std::shared_ptr<std::byte> memory_;
  Buffer filters_;     // in that memory
  Parameters others_;  // the biases and the head
  Parameters::Slot head_weight_, head_bias_;
};

}  // namespace holdfast

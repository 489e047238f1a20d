// ResNet-18 (He et al., 2016) of any width, with one or two linear heads, under torchvision's names.
#pragma once

#include "engine/nn/parameters.h"
#include "engine/ops/image.h"

namespace holdfast {

enum class Stem {
  small,     // 3x3
  imagenet,  // 7x7 with stride 2, then a max-pool
};

struct Architecture {
  int width = 64;
  Stem stem = Stem::small;
  int outputs = 0;
  int heads = 1;

  // What a weights file was made for; `outputs` is 0 if it has no head.
  static Architecture of(const TensorFile& weights);
  // The fewest rows that a pass with batch statistics may have: 2 if the last map is a single pixel.
  int fewest_rows(int image_height, int image_width) const;
};

// The images of one forward pass or, with `chunk_rows`, of consecutive passes of that many.
struct Pass {
  Tensor images;
  int64_t chunk_rows;

  Pass(const Tensor& all, int64_t rows_per_pass = 0)  // NOLINT(google-explicit-constructor)
      : images(all), chunk_rows(rows_per_pass > 0 ? rows_per_pass : all.rows()) {}
};

struct Outputs {
  Tensor z1, z2;    // the heads' logits; z2 is absent with one head
  Tensor features;  // what the heads see, with any padding channels
  std::array<Tensor, 4> stages;

  Outputs slice(Range rows) const;
};

class ResNet {
 public:
  ResNet(Device& device, const Architecture& architecture);

  const Architecture& architecture() const { return architecture_; }

  // Takes the weights from `file`. A head that it lacks starts at random, and so does everything if it is empty.
  void initialize(uint64_t seed, const TensorFile& file = {});
  void copy_from(const ResNet& other);
  ResNet clone() const;
  TensorFile save() const;

  // One Outputs per pass. Each convolution runs once over all the rows, but BatchNorm keeps the passes apart, so this
  // equals a call per pass in argument order. A pass may have no rows, as long as one has some.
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

  // For checkpoints, which hold every value by name.
  Parameters& weight_table() { return parameters_; }
  Parameters& statistics_table() { return running_; }

  int64_t feature_count() const { return heads_[0].weight.shape[1]; }  // with any padding
  int64_t flat_size() const { return parameters_.size(); }
  int64_t parameter_count() const { return parameters_.count(); }

 private:
  struct ConvNorm {
    Parameters::Slot filters, weight, bias, running;
    int stride;
  };
  struct Head {
    Parameters::Slot weight, bias;
  };

  void forward_into(std::span<Outputs> outputs, Statistics statistics, std::span<const Pass> passes) const;
  Outputs run_layers(Statistics statistics, const kernels::Groups& groups, const Tensor& images) const;

  Device* device_;
  Architecture architecture_;
  Parameters parameters_, running_;
  int64_t filters_size_ = 0;      // all filters come first, so that one cast serves them
  std::vector<ConvNorm> layers_;  // as layers_of() lists them
  std::vector<Head> heads_;
};

}  // namespace holdfast

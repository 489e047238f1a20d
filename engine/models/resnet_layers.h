// ResNet-18's convolutions and how they connect: for training, for prediction and for export.
#pragma once

#include "engine/models/resnet.h"

namespace holdfast {

// A convolution and its BatchNorm.
struct ConvLayer {
  std::string filters, norm;  // torchvision's names: "layer1.0.conv1.weight" and "layer1.0.bn1"
  int in, out, kernel, stride;

  Shape filter_shape() const { return {out, in, kernel, kernel}; }
};

constexpr int kResNetBlocks = 8;
// Such a block doubles the channels too, so its skip goes through a projection.
constexpr bool halves_the_map(int block) { return block > 0 && block % 2 == 0; }

// The stem, and then each block's first, second and projection.
std::vector<ConvLayer> layers_of(const Architecture& architecture);

// The output of each of the four stages. With i an index into layers_of():
//
//   convolve(i, map)      a term: that layer's BatchNorm of its convolution
//   rectify(term, term)   a map: the ReLU of their sum. Term{map} is a plain map, and Term{} is none
//   pool(map)             the max-pool
template <class Map, class Convolve, class Rectify, class Pool>
std::array<Map, 4> run_stages(Stem stem, const Map& images, const Convolve& convolve, const Rectify& rectify,
                              const Pool& pool) {
  using Term = decltype(convolve(0, images));
  std::array<Map, 4> stages;
  int layer = 0;
  Map x = rectify(convolve(layer++, images), Term{});
  if (stem == Stem::imagenet) x = pool(x);
  for (int block = 0; block < kResNetBlocks; ++block) {
    const int first = layer++, second = layer++;
    const Term skip = halves_the_map(block) ? convolve(layer++, x) : Term{x};
    const Map inner = rectify(convolve(first, x), Term{});
    stages[block / 2] = x = rectify(convolve(second, inner), skip);
  }
  return stages;
}

}  // namespace holdfast

// Vision transformers of any size, for a program that registers one of its own.
#pragma once

#include "engine/models/graph.h"

namespace holdfast {

struct VitShape {
  int width;  // a multiple of 64, the size of a head
  int patch;
  int grid;  // the side of the stored position embeddings, in patches
  bool has_layer_scale;
  int depth = 12;
};

Graph describe_vit(const VitShape& shape);

}  // namespace holdfast

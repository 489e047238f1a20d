// The networks that --backbone can name, and the choices that make one of them concrete.
#pragma once

#include <deque>

#include "engine/models/graph.h"

namespace holdfast {

enum class Stem {
  small,     // 3x3
  imagenet,  // 7x7 with stride 2, then a max-pool
};
inline const std::vector<std::string> kStemNames{"small", "imagenet"};

struct Architecture {
  static constexpr int kMaxWidth = 2048;

  int width = 64;
  Stem stem = Stem::small;
  int outputs = 0;
  int heads = 1;
  std::string backbone = "resnet18";

  Graph graph() const;
  // The weight and the bias of a linear head on that graph's features.
  std::array<TensorSpec, 2> head_tensors(const Graph& graph, int head = 0) const;
  // "ResNet-18 of width 64 with the small stem".
  std::string describe() const;
};

struct Backbone {
  std::string name;   // "resnet18"
  std::string title;  // "ResNet-18"
  Graph (*describe)(const Architecture&);
  // For files from elsewhere, which do not say what they hold: sets the width and stem, if the tensors are this
  // backbone's. Without it, such a file needs --backbone.
  bool (*recognize)(const TensorFile& weights, Architecture& architecture) = nullptr;
  // Gives the tensors of another library's file our names, and leaves any other file as it is.
  void (*translate)(TensorFile& weights) = nullptr;
  std::string head = "fc";
  bool has_width_and_stem = true;
  // As --normalize names it, where all its published weights expect the same.
  std::string normalization;
};

const std::deque<Backbone>& backbones();
// For a program that brings its own. Call it at the start of main().
void register_backbone(Backbone backbone);
const Backbone* find_backbone(std::string_view name);
// "resnet18|resnet34|...".
std::string backbone_names();

}  // namespace holdfast

// model.safetensors: the evaluated network with its first head, and in the metadata all else that prediction needs.
#pragma once

#include "data/device/image_pipeline.h"
#include "engine/nn/resnet.h"

namespace holdfast {

constexpr const char* kModelFileName = "model.safetensors";

struct ModelInfo {
  std::vector<std::string> classes;
  ImageSize size;
  Normalize normalize = Normalize::none;

  static bool is_in(const TensorFile& file);
  static ModelInfo of(const TensorFile& file);
};

// A run folder's model file; any other path as it is.
std::filesystem::path model_file_in(const std::filesystem::path& path);

// Throws, and leaves any earlier file alone, if a weight is not finite.
void save_model(const std::filesystem::path& path, const ResNet& network, const ModelInfo& info);

}  // namespace holdfast

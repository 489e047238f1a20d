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

TensorFile model_of(const ResNet& network, const ModelInfo& info);

// Throws for an fp32 tensor that is not finite, so that nothing ruined is ever saved over something whole.
void require_finite(const TensorFile& file);

}  // namespace holdfast

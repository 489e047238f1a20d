// model.safetensors: the evaluated network with its first head, and in the metadata all else that prediction needs.
#pragma once

#include "data/loader/image_pipeline.h"
#include "engine/models/model.h"

namespace holdfast {

constexpr const char* kModelFileName = "model.safetensors";

struct ModelInfo {
  std::vector<std::string> classes;
  ImageSize size;
  Normalize normalize = Normalize::none;
  int bit_depth = kFullBitDepth;  // of 16-bit image files

  static bool is_in(const TensorFile& file);
  static ModelInfo of(const TensorFile& file);
};

// A run folder's model file; any other path as it is.
std::filesystem::path model_file_in(const std::filesystem::path& path);

// A run folder's model, or any file of weights. Throws if it has a model's checksum and does not match it.
TensorFile read_model(const std::filesystem::path& path);
// The same, for a file's contents in memory.
TensorFile parse_model(std::string_view bytes, std::string origin);

// Throws for timm's a1_in1k weights, which version 0.1.0 could fetch in place of torchvision's.
void refuse_substitute_weights(const TensorFile& weights);

// It has the first `outputs` of the network's, or all.
TensorFile model_of(const Model& network, const ModelInfo& info, std::optional<int64_t> outputs = {});

// Of all tensors, and then of the metadata under `keys`. Files store it, so it must never change.
std::string checksum_of(const TensorFile& file, std::span<const char* const> keys = {});

// Throws for an fp32 tensor that is not finite, so that nothing ruined is ever saved over something whole.
void require_finite(const TensorFile& file);

}  // namespace holdfast

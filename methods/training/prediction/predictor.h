// Classifies pictures with a saved model.
#pragma once

#include "engine/runtime.h"
#include "methods/training/model_file.h"

namespace holdfast {

struct Prediction {
  int label = 0;
  double probability = 0;     // among the named classes
  std::vector<float> logits;  // of all outputs, which a kept head has more of than classes
  std::string error;          // if not empty, the picture could not be read and the rest is unset
};

class Predictor {
 public:
  // `model` is a run folder, or its model file.
  Predictor(const std::filesystem::path& model, const RuntimeOptions& options);

  const ModelInfo& info() const { return info_; }
  const Runtime& runtime() const { return runtime_; }
  // take(i, prediction) for each files[i], in order. One bad file does not stop the others.
  void predict(std::span<const std::string> files, const std::function<void(size_t, const Prediction&)>& take);

 private:
  Predictor(const TensorFile& file, const RuntimeOptions& options);

  ModelInfo info_;
  int threads_;
  Runtime runtime_;
  ResNet network_;
  ImagePipeline pipeline_;
};

}  // namespace holdfast

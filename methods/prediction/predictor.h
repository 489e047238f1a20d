// Classifies pixels with a saved model. It knows nothing of image files.
#pragma once

#include <list>
#include <mutex>

#include "engine/core/runtime.h"
#include "engine/infer/folded_model.h"
#include "methods/trainer/storage/model_file.h"

namespace holdfast {

struct Guess {
  int label;           // an index into ModelInfo::classes
  double probability;  // among the named classes
};

// Any number of threads may call it at once. On the CPU they run side by side, each with RuntimeOptions::threads of its
// own and all on one copy of the weights; on a GPU they take turns.
class Predictor {
 public:
  // On the CPU, automatic precision is fp32, unless the model is a transformer and bf16 is faster for it.
  Predictor(const TensorFile& model, const RuntimeOptions& options);

  // Throws unless the model has an output for each of its classes.
  static ModelInfo info_of(const TensorFile& model);

  const ModelInfo& info() const { return info_; }
  const Runtime& runtime() const { return *runtime_; }
  // Logits per image. The first are those of the classes; a kept head has more.
  int outputs() const { return network_.architecture().outputs; }

  // From `count` images of info().size, packed as [count, height, width, RGB], to out[count, outputs()].
  void logits(const std::byte* pixels, int64_t count, std::span<float> out) const;
  // The `count` likeliest classes for one image's logits, or all if they are fewer. Of equals the first comes first.
  std::vector<Guess> likeliest(std::span<const float> logits, int count) const;

 private:
  void run(Executor& executor, const Dataset& images, std::span<float> out) const;

  ModelInfo info_;
  RuntimeOptions options_;
  std::unique_ptr<Runtime> runtime_;  // holds the weights, and on a GPU runs the steps
  FoldedModel network_;
  ImagePipeline pipeline_;
  mutable std::mutex mutex_;
  mutable std::list<Runtime> idle_;  // on the CPU, each call borrows one
};

}  // namespace holdfast

#include "methods/training/prediction/predictor.h"

#include <cmath>
#include <numeric>

#include "data/load.h"
#include "kernels/common/error.h"
#include "methods/training/inference.h"

namespace holdfast {

Predictor::Predictor(const std::filesystem::path& model, const RuntimeOptions& options)
    : Predictor(TensorFile::read(model_file_in(model)), options) {}

Predictor::Predictor(const TensorFile& file, const RuntimeOptions& options)
    : info_(ModelInfo::of(file)),
      threads_(options.threads),
      runtime_(options),
      network_(runtime_.device(), Architecture::of(file)),
      pipeline_(info_.size, info_.normalize, runtime_.dtype()) {
  if (network_.architecture().outputs < std::ssize(info_.classes) || file.find("fc.bias") == nullptr) {
    fail(ErrorKind::data, "{} has no head for its {} classes", file.origin, info_.classes.size());
  }
  network_.initialize(0, file);
}

void Predictor::predict(std::span<const std::string> files,
                        const std::function<void(size_t, const Prediction&)>& take) {
  const int64_t batch_rows = Inference::batch_rows(runtime_.device().info(), network_.architecture(), info_.size);
  const int64_t capacity = std::min(batch_rows, std::ssize(files));
  const auto pixels = allocate_host(capacity * info_.size.bytes(), {"a batch of pictures", "use a smaller model"});
  const Dataset batch{.size = info_.size, .labels = std::vector<int32_t>(capacity), .pixels = pixels};
  const PictureStore pictures(runtime_.device(), batch, PictureStore::Placement::streamed);

  for (size_t first = 0; first < files.size(); first += capacity) {
    std::vector<Prediction> predictions(std::min<size_t>(capacity, files.size() - first));
#pragma omp parallel for schedule(dynamic) num_threads(threads_) if (predictions.size() > 1)
    for (size_t i = 0; i < predictions.size(); ++i) {
      try {
        load_picture(files[first + i], info_.size, pixels.get() + i * info_.size.bytes());
      } catch (const std::exception& error) {
        predictions[i].error = error.what();
      }
    }

    std::vector<int32_t> rows;
    for (size_t i = 0; i < predictions.size(); ++i) {
      if (predictions[i].error.empty()) rows.push_back(static_cast<int32_t>(i));
    }
    const Inference inference{runtime_.executor(), network_, pipeline_, pictures};
    inference.for_each_logits(rows, batch_rows, [&](size_t i, std::span<const float> logits) {
      const auto named = logits.first(info_.classes.size());
      const int label = argmax(named);
      const double total = std::accumulate(named.begin(), named.end(), 0.0, [&](double sum, float logit) {
        return sum + std::exp(logit - named[label]);
      });
      predictions[rows[i]] = {label, 1 / total, {logits.begin(), logits.end()}};
    });
    for (size_t i = 0; i < predictions.size(); ++i) take(first + i, predictions[i]);
  }
}

}  // namespace holdfast

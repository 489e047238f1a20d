// Prediction from image files, which takes the decoders that Predictor does without.
#pragma once

#include "data/loader/load.h"
#include "methods/prediction/predictor.h"

namespace holdfast {

struct FoundImages {
  std::vector<std::string> files;
  std::vector<std::string> errors;  // about folders that cannot be read, or hold no image
};

// Each path that is not a folder, as it is, and the images under each folder, in natural order at every level.
FoundImages find_images(std::span<const std::string> paths, const LoadObserver& observer);

struct Prediction {
  std::span<const float> logits;  // empty if the image could not be read
  std::string_view error;         // and then why not
};

// take(i, prediction) for each files[i], in order. One bad file does not stop the others. Returns a notice if
// 16-bit files do not suit the model's bit depth, and else nothing.
std::string predict_files(const Predictor& predictor, std::span<const std::string> files, int threads,
                          const std::function<void(size_t, const Prediction&)>& take);

}  // namespace holdfast

// From a Batch of bytes to the network's input, in one kernel.
#pragma once

#include "data/loader/image_store.h"
#include "kernels/base/random.h"
#include "kernels/image/augment.h"

namespace holdfast {

enum class Augmentation {
  none,
  crop,       // pad by 4 black pixels, then crop at a uniform offset
  crop_flip,  // and mirror half of the images (DARE)
  jitter,     // colours by up to 1%, in random order, then noise of 0.001 (CLUE)
  shift,      // by up to a sixteenth of each side, repeating the edge
};

enum class Normalize { none, cifar, imagenet, inception };
inline const std::vector<std::string> kNormalizeNames{"none", "cifar", "imagenet", "inception"};
kernels::Normalization constants_of(Normalize normalize);

class ImagePipeline {
 public:
  ImagePipeline(ImageSize size, Normalize normalize, DType dtype)
      : size_(size), normalization_(constants_of(normalize)), dtype_(dtype) {}

  ImagePipeline without_normalization() const { return {size_, Normalize::none, dtype_}; }

  // Room for several batches side by side, which the network can then take as one.
  Tensor allocate(Step& step, int64_t rows) const;
  void write(const Tensor& images, const Batch& batch, Augmentation augmentation, Random random) const;
  Tensor unaugmented(const Batch& batch) const;

 private:
  ImageSize size_;
  kernels::Normalization normalization_;
  DType dtype_;
};

}  // namespace holdfast

// DUCA's view of an image: its edges, found at twice the size, as a grey image of the original size.
#pragma once

#include "data/loader/image_store.h"

namespace holdfast {

class ShapeFilter {
 public:
  ShapeFilter(Device& device, ImageSize size);

  // The batch's images, filtered, as a batch of this name.
  Batch operator()(const Batch& batch, std::string_view name) const;

 private:
  Buffer widen_, heighten_, narrow_, flatten_;  // the taps of each resize
};

}  // namespace holdfast

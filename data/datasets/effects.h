// The four ways in which the Processing benchmark alters an image. The pixels equal those of Pillow's ImageEnhance.
#pragma once

#include <array>

#include "data/codecs/image.h"

namespace holdfast {

// A blend of an image with a plainer one: `factor` 0 gives the plain one, 1 the original, and more exaggerates.
struct Effect {
  std::string_view name;
  Image (*plain)(const Image&);
  float factor;

  Image apply(Image image) const;
};

extern const std::array<Effect, 4> kEffects;

}  // namespace holdfast

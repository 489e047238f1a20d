// Files of weights: which network one holds, and whether it holds all of that and no more.
#pragma once

#include "engine/models/backbone.h"

namespace holdfast {

// Records the backbone, width and stem in the file's metadata.
void name_architecture(TensorFile& weights, const Architecture& architecture);

// What a file with our tensor names holds; `outputs` is 0 if it has no head. `fallback` is for one that does not say,
// and that no backbone recognises. Throws if a tensor is missing, has another shape, or would be dropped.
Architecture architecture_of(const TensorFile& weights, const Architecture* fallback = nullptr);

// The same for a file from elsewhere, whose tensors get our names: those of other libraries are translated, and a
// wrapper's prefix, such as `module.`, is removed.
Architecture import_weights(TensorFile& weights, const Architecture* fallback = nullptr);

// Moves the tensors of the heads from `first` on into a file of their own.
TensorFile take_heads(TensorFile& weights, const Architecture& architecture, int first = 0);

struct Renaming {
  std::string from, to;
};
// In each name, replaces the first `from` that starts the name or follows a dot. They apply in order.
void rename_tensors(TensorFile& weights, std::span<const Renaming> renamings);

}  // namespace holdfast

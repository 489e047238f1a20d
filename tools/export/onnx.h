// A saved model as ONNX: from `pixels`, uint8 [batch, height, width, RGB], to `logits`, float [batch, outputs].
#pragma once

#include "engine/io/tensor_file.h"

namespace holdfast {

// Atomically. It replaces an earlier export, and refuses to replace anything else.
void export_onnx(const TensorFile& model, const std::filesystem::path& path);

}  // namespace holdfast

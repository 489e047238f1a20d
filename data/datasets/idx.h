// The idx format, in which MNIST comes.
#pragma once

#include "data/readers/image_array.h"

namespace holdfast {

// N x H x W bytes and N bytes. Either file may be gzipped.
LabelledArray read_idx_pair(const std::string& images_file, const std::string& labels_file);

}  // namespace holdfast

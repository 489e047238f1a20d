// MATLAB files as SVHN and SynDigits have them.
#pragma once

#include "data/readers/image_array.h"

namespace holdfast {

// `X` is H x W x 3 x N of uint8, and `y` holds N whole numbers.
LabelledArray read_mat(const std::string& file);

}  // namespace holdfast
